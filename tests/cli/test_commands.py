import os
import subprocess
import sys

import pytest

from tood_bench.report.continual.grid import grids
from tood_bench.report.continual.tables.detection import headline

QUICK = """
import sys
from tood_bench.cli import main
try:
    main(sys.argv[1:])
except SystemExit as stop:
    print(stop.code, sorted({"torch", "matplotlib", "pandas", "sklearn"} & set(sys.modules)))
"""


def test_a_quick_trial_does_not_displace_the_main_table(lab):
    lab.run("--set", "seeds=[1, 2]")
    lab.run("--set", "calibration.memory=30")
    lab.run("--set", "learners=[lwf]", "--set", "training.epochs=1")
    (grid,) = grids(lab.stored())
    assert grid.base_memory["calibration.memory"] == 36
    assert "Epochs a task: DER 2, LwF 1." in headline(grid).notes


@pytest.mark.parametrize("arguments", [["--help"], ["status"], ["run", "suite.yaml", "--dry-run"]])
def test_quick_commands_load_no_heavy_library(lab, arguments):
    lab.run()
    printed = subprocess.check_output([sys.executable, "-c", QUICK, *arguments], text=True)
    assert printed.splitlines()[-1] == "0 []"


def test_a_dry_run_counts_the_images_and_makes_nothing(lab):
    lab.suite(learners=["finetune"], seeds=[1, 2])
    assert "2 runs for 4 results, 0 done. The rest will train on about 576 images." in lab.run("--dry-run").out
    assert not lab.results.exists()


def test_missing_data_comes_with_the_command_that_gets_it(lab):
    answer = lab.command("run", "cifar100", "--data-root", "my data")
    assert answer.status == 1
    assert "tood-bench data download cifar100 --data-root 'my data'" in answer.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "dmeo"], 'Did you mean "demo"?'),
        (["report"], "tood-bench run demo"),
        (["list", "icral"], 'Did you mean "icarl"?'),
    ],
)
def test_a_mistake_ends_in_a_line_on_standard_error(lab, arguments, message):
    answer = lab.command(*arguments)
    assert (answer.status, answer.out, len(answer.err.splitlines())) == (1, "", 1)
    assert message in answer.err


def test_list_shows_methods_with_their_settings(lab):
    everything = lab.command("list").out
    assert all(text in everything for text in ("cifar100-quick", "imagenet200", "alpha=0.1", "margin=0.5", "timm:NAME"))
    assert "The weight of matching the stored logits." in lab.command("list", "DER").out


def test_the_demo_learns_and_tells_digits_from_photographs(lab):
    assert lab.command("run", "demo", "--device", "cpu").status == 0
    results = {(each.run.learner, each.score.calibrator): each.summary for each in lab.stored()}
    assert len(results) == 15
    assert all(results[name, "energy"]["final_accuracy"] > 80 for name in ("icarl", "bic", "der", "wa"))
    assert results["der", "energy"]["avg_inc_auroc_far"] > 70


@pytest.mark.skipif(sys.platform != "linux", reason="Only there does torch use GNU's OpenMP.")
@pytest.mark.parametrize(("own", "spins"), [({}, 1000), ({"OMP_WAIT_POLICY": "passive"}, 0)])
def test_waiting_threads_soon_sleep_unless_the_user_says_how_they_wait(own, spins):
    others = {name: value for name, value in os.environ.items() if name not in ("GOMP_SPINCOUNT", "OMP_WAIT_POLICY")}
    command = [sys.executable, "-m", "tood_bench", "doctor", "--device", "none"]
    environment = others | own | {"OMP_DISPLAY_ENV": "verbose"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert f"GOMP_SPINCOUNT = '{spins}'" in done.stderr
