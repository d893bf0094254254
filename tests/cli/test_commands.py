import json
import subprocess
import sys

import numpy as np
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


def test_score_gives_the_known_answers(lab, golden):
    answer = lab.command("score", golden / "der_cifar10", "--json")
    scored, expected = json.loads(answer.out), json.loads((golden / "expected.json").read_text())
    assert list(scored) == [*expected, "neighbour_anchor"]
    for name, values in expected.items():
        assert {key: scored[name][key] for key in values} == pytest.approx(values, abs=0.01)
    assert not lab.results.exists()


def test_score_keeps_to_the_papers_three_unless_every_step_has_features(lab, golden, tmp_path):
    for step in (0, 1):
        with np.load(golden / "der_cifar10" / f"step_{step}.npz") as arrays:
            kept = {key: arrays[key] for key in arrays if step or not key.endswith("_features")}
        np.savez(tmp_path / f"step_{step}.npz", **kept)
    answer = lab.command("score", tmp_path, "--json")
    assert (answer.status, list(json.loads(answer.out))) == (0, ["energy", "mean_shift", "robust_anchor"])


def test_a_table_says_which_score_is_not_the_papers(lab, golden):
    assert "not from the TOOD paper" in lab.command("score", golden / "der_cifar10").out


def test_scored_outputs_are_stored_once_under_their_variants(lab, golden):
    arguments = ["score", golden / "der_cifar10", "--calibrator", "{name: mean_shift, margin: [0, 1]}"]
    for _ in range(2):
        answer = lab.command(*arguments, "--results", "results", "--learner", "mine", "--json")
    assert list(json.loads(answer.out)) == ["mean_shift margin=0.0", "mean_shift margin=1.0"]
    rows = [(row["learner"], row["variant"]) for row in lab.export() if row["metric"] == "final_auroc"]
    assert sorted(rows) == [("mine", "margin=0.0"), ("mine", "margin=1.0")]


def test_saved_seeds_are_pooled_replaced_or_refused(lab, golden):
    def store(seed, memory):
        folder = lab.folder / f"{seed}-{memory}"
        folder.mkdir()
        step = dict(np.load(golden / "der_cifar10" / "step_0.npz"))
        np.savez(folder / "step_0.npz", **step | {key: step[key][:memory] for key in step if key.startswith("memory")})
        names = ["--dataset", ["cifar10", "CIFAR-10"][seed % 2], "--learner", "mine", "--seed", seed]
        return lab.command("score", folder, "--results", "results", *names)

    assert store(1, 200).status == store(2, 199).status == 0
    assert "now outdated" in store(2, 198).err
    assert "cannot be pooled" in store(3, 120).err
    (grid,) = grids(lab.stored())
    (row,) = grid.rows
    assert [(pool.seeds, pool.memory_images) for pool in row.seed_groups.values()] == [((1, 2), 198)] * 4


def test_a_quick_trial_does_not_displace_the_main_table(lab):
    lab.run("--set", "seeds=[1, 2]")
    lab.run("--set", "calibration.memory=30")
    lab.run("--set", "learners=[lwf]", "--set", "training.epochs=1")
    (grid,) = grids(lab.stored())
    assert grid.base_memory["calibration.memory"] == 36
    assert "Epochs a task: DER 2, LwF 1." in headline(grid).notes


def test_a_detector_that_saved_outputs_cannot_serve_fails_alone(lab, golden):
    answer = lab.command("score", golden / "der_cifar10", "--calibrator", "odin", "--calibrator", "msp", "--json")
    assert (answer.status, list(json.loads(answer.out))) == (1, ["msp"])
    assert "needs the model" in answer.err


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
        (["score", "absent"], "absent"),
        (["score", ".", "--calibrator", "enrgy"], 'Did you mean "energy"?'),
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
