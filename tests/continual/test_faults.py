"""Each fault ends in right results or in a clear message, and costs no other run its results."""

import errno
import os
import shutil
import socket
import sys
import time
from collections import namedtuple
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from tood_bench.continual.smoke_check import SmokeCheck
from tood_bench.data.digits import digits_root
from tood_bench.files import lock_at
from tood_bench.learners.loop import TaskTraining
from tood_bench.records import Failure
from tood_bench.runner.kinds import load_plan
from tood_bench.runs.checkpoints import DamagedCheckpoint, read_checkpoint, save_checkpoint
from tood_bench.runs.folder import RunFolder
from tood_bench.runs.locks import is_in_use
from tood_bench.store.inbox import Inbox

FAULTY = """
import os, signal
import numpy as np
import torch
from tood_bench.calibrators import Calibrator
from tood_bench.learners.base import Learner

class Killed(Learner):
    def loss(self, batch):
        os.kill(os.getpid(), signal.SIGKILL)

class Greedy(Learner):
    def loss(self, batch):
        return torch.empty(2**60, dtype=torch.uint8)

class Buggy(Learner):
    def end_task(self):
        return 1 / (self.task.number - 1)

class Undefined(Calibrator):
    def score(self, responses):
        return responses.logits[:, 0] * (np.nan if responses.logits.shape[1] == 4 else 1)
"""
MORE = "calibrators=[energy, mean_shift, msp]"


@pytest.mark.parametrize(
    ("learner", "arguments", "reason"),
    [
        ({"name": "finetune", "training": {"lr": 1e30}}, [], "went to NaN or infinity in epoch 1 of task 0"),
        ("faulty:Killed", ["--jobs", 2], "killed, most likely for want of memory"),
        ("faulty:Greedy", [], "It ran out of memory"),
        ("faulty:Buggy", [], "ZeroDivisionError: division by zero (the traceback is in runs/"),
    ],
)
def test_a_failed_run_is_recorded_and_stops_no_other(lab, learner, arguments, reason):
    (lab.folder / "faulty.py").write_text(FAULTY)
    lab.suite(learners=[learner, "lwf"])
    answer = lab.attempt(*arguments)
    assert answer.status == 1
    assert reason in answer.err
    assert "Traceback" not in answer.err
    assert {row["learner"] for row in lab.export()} == {"lwf"}
    assert "failed" in lab.command("status").out


def test_a_calibrator_that_gives_nan_once_has_no_average(lab):
    (lab.folder / "faulty.py").write_text(FAULTY)
    answer = lab.attempt("--set", "calibrators=['faulty:Undefined', energy]")
    assert answer.status == 1
    assert "At checkpoint 1" in answer.err
    assert {row["calibrator"] for row in lab.export()} == {"energy"}


@pytest.mark.parametrize("file", ["task-1.safetensors", "features/1-*.npz"])
def test_a_truncated_file_is_made_again(lab, file):
    lab.run("--set", MORE, "--results", "sound")
    lab.run()
    for path in lab.results.glob(f"runs/*/{file}"):
        os.truncate(path, path.stat().st_size // 2)
    answer = lab.run("--set", MORE)
    assert ("is damaged" in answer.err) == file.startswith("task")
    assert lab.rows() == lab.rows("sound")


@pytest.mark.parametrize("writes", [3, 9, 14])
def test_a_disk_that_fills_up_loses_nothing(lab, monkeypatch, writes):
    lab.run("--results", "roomy")
    left, write_bytes = iter(range(writes)), Path.write_bytes

    def write_until_full(path, content):
        if next(left, None) is None:
            write_bytes(path, content[: len(content) // 2])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_until_full)
        answer = lab.attempt()
    assert answer.status == 1
    assert "The disk is full" in answer.err
    lab.run()
    assert lab.rows() == lab.rows("roomy")


def test_too_little_disk_is_refused_before_training(lab, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(100_000))
    assert "GB free" in lab.refusal()


@pytest.mark.parametrize("learner", ["finetune", "expanding_der", "foster", "fecam"])
def test_the_disk_that_is_asked_for_grows_with_the_learner(lab, learner):
    lab.suite(datasets=[lab.dataset(tasks=[2, 1, 1, 1, 1])], learners=[learner], calibrators=["energy"])
    lab.run()
    (planned,) = load_plan("suite.yaml", [], lab.folder).runs
    estimates = [each.disk for each in SmokeCheck().footprints(planned.config, is_untrained=False)]
    written = [file.stat().st_size for file in sorted(lab.results.glob("runs/*/task-*"))]
    assert estimates == pytest.approx(written, rel=0.2)


def test_a_damaged_database_is_left_alone_and_checkpoints_restore_it(lab):
    lab.run()
    rows, database = lab.rows(), lab.results / "results.db"
    database.write_bytes(b"not a database" * 100)
    answer = lab.attempt()
    assert answer.status == 1
    assert "is damaged" in answer.err
    assert database.read_bytes() == b"not a database" * 100
    database.unlink()
    assert "nothing to train" in lab.run().err
    assert lab.rows() == rows


def test_missing_and_damaged_images_are_named_before_training(lab):
    shutil.copytree(lab.colours / "grey", lab.folder / "mine")
    (lab.folder / "mine.txt").write_text("mine/0.png\nmine/1.png\nmine/absent.png\n")
    lab.suite(datasets=[lab.dataset(near=[{"name": "mine", "path": "mine.txt"}])])
    assert "1 of 3 images are missing" in lab.refusal()
    (lab.folder / "mine" / "absent.png").write_bytes(b"<html>")
    assert "absent.png cannot be read" in lab.refusal()


def test_a_detector_that_cannot_work_is_refused_before_training(lab):
    assert '"knn"' in lab.refusal("--set", "calibrators=[{name: knn, k: 500}]")


def test_an_absent_device_is_named(lab):
    assert 'There is no device "cuda:63"' in lab.refusal("--device", "cuda:63")


def test_a_checkpoint_holds_plain_data_and_notices_one_changed_bit(tmp_path):
    path, cpu = tmp_path / "state.safetensors", torch.device("cpu")
    save_checkpoint(path, {"nested": {3: [(1.5, "text", None)]}, "rows": np.arange(3), "weights": torch.ones(2)})
    state = read_checkpoint(path, cpu)
    assert state["nested"] == {3: [(1.5, "text", None)]}
    assert (state["rows"].tolist(), state["weights"].tolist()) == ([0, 1, 2], [1, 1])
    content = path.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    with pytest.raises(DamagedCheckpoint):
        read_checkpoint(path, cpu)


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ("dict(self.network.named_parameters())", "self.kept['backbone.layers.0.weight'] is a parameter"),
        ("[self.network.head.weight.detach()[:2]]", "self.kept[0] is a parameter, or shares memory"),
        ("[torch.nn.Linear(1, 1)]", "self.kept[0] is a Linear, which a checkpoint cannot hold"),
        ("collections.defaultdict(list)", "self.kept is a defaultdict"),
    ],
)
def test_state_that_a_checkpoint_would_change_is_refused_before_training(lab, monkeypatch, state, message):
    source = f"import collections\n{FAULTY}\nclass Keeper(Learner):\n    def setup(self):\n        self.kept = {state}"
    (lab.folder / "keeper.py").write_text(source)
    monkeypatch.delitem(sys.modules, "keeper", raising=False)
    assert message in lab.refusal("--set", "learners=['keeper:Keeper']")


def test_other_weights_replace_finished_results_only_on_request(lab, monkeypatch):
    lab.run()
    published, later = lab.rows(), ("--set", "name=later", "--set", "calibrators=[msp]")
    assert lab.command("clean").status == 0
    step = TaskTraining.step
    monkeypatch.setattr(
        TaskTraining, "step", lambda self, inputs: step(self, inputs | {"rate": inputs["rate"] * 1.001})
    )
    assert "--replace" in lab.attempt(*later).err
    assert lab.rows() == published
    assert not list(lab.results.glob("runs/*/task-*"))
    assert "nothing to train" in lab.run().err

    assert "other weights" in lab.run(*later, "--replace").err
    assert [result.score.calibrator for result in lab.stored()] == ["msp"]
    (kept,) = (lab.results / "replaced").iterdir()
    assert lab.command("merge", kept, "--results", "earlier").status == 0
    assert lab.rows("earlier") == published


def test_the_store_itself_keeps_finished_results_from_other_weights(lab):
    lab.run()
    published, progress = lab.rows(), lab.stored()[0].progress
    Inbox(lab.results).post([replace(progress, weights=["other"], trained_tasks=1)])
    assert lab.rows() == published


def zero_the_middle(path):
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 4] + bytes(len(content) // 4) + content[len(content) // 4 * 2 :])


@pytest.mark.parametrize(
    "files", ["cache/*.rgb", "cache/*.sums", "cache/*.hashes", "results/runs/*/features/*", "results/runs/*/delivered"]
)
def test_whatever_can_be_made_again_is_checked_and_made_again(lab, monkeypatch, files):
    monkeypatch.setenv("TOOD_BENCH_CACHE", str(lab.folder / "cache"))
    more = "--set", MORE, "--set", "seeds=[1, 2]"
    lab.run(*more, "--results", "sound")
    lab.run()
    assert [zero_the_middle(path) for path in lab.folder.glob(files)]
    lab.run(*more)
    assert lab.rows() == lab.rows("sound")


def test_damaged_digits_are_written_again(lab, monkeypatch):
    monkeypatch.setenv("TOOD_BENCH_CACHE", str(lab.folder / "cache"))
    image = next(digits_root().rglob("7.pgm"))
    before = image.read_bytes()
    zero_the_middle(image)
    digits_root()
    assert image.read_bytes() == before


@pytest.mark.parametrize(
    "damage", [lambda _: bytes(300), lambda _: b"", lambda _: b"[" * 200_000, lambda old: old.replace(b"oops", b"oopz")]
)
def test_a_damaged_inbox_file_is_set_aside_by_name(lab, caplog, damage):
    lab.run()
    before = lab.export()
    Inbox(lab.results).post([Failure(before[0]["run_id"], "oops")])
    (path,) = Inbox(lab.results).waiting()
    path.write_bytes(damage(path.read_bytes()))
    assert lab.command("merge", "results", "--results", "copy").status == 0
    assert lab.export() == lab.export("copy") == before
    assert (path.parent / "damaged" / path.name).exists()
    assert path.name in caplog.text


@pytest.mark.parametrize("is_lease", [True, False])
def test_a_dead_nodes_lock_lapses_where_there_is_no_flock(lab, monkeypatch, is_lease):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", unsupported)
    monkeypatch.setattr("tood_bench.files.LEASE_SECONDS", 0.3)
    lock = RunFolder(lab.results, load_plan("suite.yaml").runs[0].run.id).lock
    with lock_at(lock):
        marker = lock.read_text().replace(socket.gethostname(), "another-node")
    lock.write_text(marker if is_lease else "123\nanother-node\n")
    lab.run()
    assert len(lab.stored()) == 2


def test_a_living_holder_keeps_its_lease(tmp_path, monkeypatch):
    monkeypatch.setattr("tood_bench.files._has_flock", lambda _: False)
    monkeypatch.setattr("tood_bench.files.LEASE_SECONDS", 2.0)
    folder = RunFolder(tmp_path, "run")
    with lock_at(folder.lock):
        os.utime(folder.lock, (0, 0))
        for _ in range(200):
            time.sleep(0.05)
            if folder.lock.stat().st_mtime:
                break
        assert is_in_use(folder)
    assert not is_in_use(folder)
