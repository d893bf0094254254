"""A run that is stopped at any moment, and started again, ends bit for bit as an unbroken one."""

import itertools
import random
import signal

import pytest
from interruptions import start, status_of

from tood_bench.cli.progress import RunDisplay

RUN = ["run", "suite.yaml", "--device", "cpu", "--save-every", "0"]
LEARNERS = {
    **{name: {"name": name} for name in ("finetune", "joint", "lwf")},
    **{name: {"name": name, "memory": 60} for name in ("icarl", "bic", "der", "wa", "replay", "er_ace")},
    "ewc": {"name": "ewc", "fisher_images": 4},
    "released bic": {"name": "bic", "memory": 60, "selection": "random_by_task"}
    | dict.fromkeys(["replay_batches", "correction_by_sgd", "newest_correction_only"], True),
    "released der": {"name": "der", "memory": 60, "selection": "random", "joint_forward": True, "augment_twice": True},
    "released lwf": {"name": "lwf", "teacher_in_train_mode": True},
    "adamw": {"name": "finetune", "training": {"optimizer": "adamw", "lr": 0.01}},
    **{name: {"name": name, "memory": 60} for name in ("lucir", "expanding_der", "foster")},
    "slca": {"name": "slca", "draws": 12, "alignment_epochs": 3},
    "l2p": {"name": "l2p"},
    "adapted ranpac": {"name": "ranpac", "projection": 50, "adapter": 4, "training": {"epochs": 8}},
    "ranpac": {"name": "ranpac", "projection": 50},
    **{name: {"name": name} for name in ("simple_cil", "fecam")},
}
CLOSED_FORM = ("ranpac", "simple_cil", "fecam")
ON_A_TRANSFORMER = ("l2p", "adapted ranpac", *CLOSED_FORM)


@pytest.mark.parametrize("name", LEARNERS)
def test_killed_again_and_again(lab, name):
    suite = lab.pretrained_suite if name in ON_A_TRANSFORMER else lab.suite
    suite(learners=[LEARNERS[name]], training={"epochs": 3, "batch_size": 24, "lr": 0.05})
    lab.run("--results", "unbroken")
    moments, kills, resumed_within_a_task = random.Random(name), 0, False
    while status := status_of(
        start(lab.folder, RUN, moments.randrange(6, (10 if name in CLOSED_FORM else 18) + 2 * kills), signal.SIGKILL)
    ):
        assert status == -signal.SIGKILL, (lab.folder / "log.txt").read_text()
        kills += 1
        resumed_within_a_task |= any(lab.results.glob("runs/*/unfinished-task.safetensors"))
    assert kills >= (1 if name in CLOSED_FORM else 3)
    assert resumed_within_a_task or name in CLOSED_FORM
    assert len(lab.rows()) == 2
    assert lab.rows() == lab.rows("unbroken")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_at_once_and_says_how_to_go_on(lab, number):
    assert status_of(start(lab.folder, RUN, 20, number)) == 128 + number
    log = (lab.folder / "log.txt").read_text()
    assert log.splitlines()[-1].endswith("run the same command again to go on.")
    assert "Traceback" not in log
    assert lab.stored() == []
    lab.run()
    lab.run("--results", "unbroken")
    assert lab.rows() == lab.rows("unbroken")


def test_epochs_kept_from_before_are_neither_work_left_nor_work_done(lab, monkeypatch):
    lab.suite(learners=[LEARNERS["finetune"]], training={"epochs": 6, "batch_size": 24, "lr": 0.05})
    moments = itertools.count(20, 5)
    while not any(lab.results.glob("runs/*/unfinished-task.safetensors")):
        assert status_of(start(lab.folder, RUN, next(moments), signal.SIGKILL)) == -signal.SIGKILL
    ends, end = [], RunDisplay.end

    def noting_end(display, pending):
        ends.append((display.left[pending.token], display.work_done))
        end(display, pending)

    monkeypatch.setattr(RunDisplay, "end", noting_end)
    lab.run()
    lab.run("--results", "unbroken")
    (resumed_left, resumed_done), (unbroken_left, unbroken_done) = ends
    assert resumed_left == pytest.approx(unbroken_left, abs=1e-6)
    assert resumed_done < unbroken_done


def test_two_commands_on_one_folder_and_reports_beside_them(lab):
    lab.suite(seeds=[1, 2])
    lab.run("--results", "alone")
    expected = {tuple(row.values()) for row in lab.export("alone")}
    commands = [start(lab.folder, RUN) for _ in range(2)]
    while any(each.is_alive() for each in commands):
        assert {tuple(row.values()) for row in lab.export()} <= expected
        answer = lab.command("report")
        assert answer.status == 0 or "tood-bench run" in answer.err
    assert [status_of(each) for each in commands] == [0, 0], (lab.folder / "log.txt").read_text()
    assert lab.rows() == lab.rows("alone")
