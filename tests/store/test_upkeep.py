"""`status` and `clean`."""

import re
import subprocess
import sys

import pytest
from filelock import FileLock
from store.sample import Sample, files, trainings

from tood_bench.records import Failure
from tood_bench.runs.folder import RunFolder
from tood_bench.store import Store


def lock_of(results, run_id):
    (results / "locks").mkdir(parents=True, exist_ok=True)
    return FileLock(RunFolder(results, run_id).lock)


def cells(status):
    return {line.split()[0]: re.split(" {2,}", line)[4:] for line in status.splitlines() if " cifar10 " in line}


def kept(results):
    return sorted(path.name for path in (results / "runs").iterdir())


def trained(store, *samples):
    for sample in samples:
        sample.into(store)
        sample.save_checkpoints(store.folder)


@pytest.fixture
def squeue(results, tmp_path, monkeypatch):
    """Makes der-1-1 job 7_0, on a machine whose only program is a squeue that runs the given script, if any."""
    (results / "slurm").mkdir(parents=True)
    RunFolder(results, "der-1-1").submission.write_text("7_0")
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(script):
        (tmp_path / "squeue").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "squeue").chmod(0o755)

    return install


def test_status_has_a_line_for_each_run(store, results, db, command):
    both = ("energy", "knn")
    samples = [Sample(seed=seed, weights=weights) for seed, weights in enumerate(["abc", "ab", "a", "", "a"])]
    for sample in [*samples, Sample("wa"), Sample("wa", version="2", weights="", calibrators=both)]:
        sample.into(store)
    store.inbox.post([*Sample("wa", version="2").posts(), Failure("wa-1-2", "No features.", "wa-1-2/knn")])
    store.inbox.post([Failure("der-4-1", "Out of\nmemory [/].")])
    with lock_of(results, "der-1-1"):  # Its lock file stays behind, as a killed run's does.
        pass
    with lock_of(results, "der-2-1"):
        status = command("status", db=db)

    ran_on = ["cpu", "float32", "75 s"]
    found = cells(status)
    assert found.pop("wa-1-1")[:3] == ["outdated", "3/3", "0/0"]
    assert found == {
        "der-0-1": ["finished", "3/3", "1/1", *ran_on],
        "der-1-1": ["unfinished", "2/3", "0/1", *ran_on],
        "der-2-1": ["running", "1/3", "0/1", *ran_on],
        "der-3-1": ["not started", "0/3", "0/1", "-", "-", "-"],
        "der-4-1": ["failed", "1/3", "0/1", *ran_on, "Out of memory [/]."],
        "wa-1-2": ["failed", "3/3", "1/2", *ran_on, "knn: No features."],
    }
    assert "7 runs: 1 finished, 1 running, 1 unfinished, 1 not started, 2 failed, 1 outdated." in status
    assert list(cells(command("status", "--learner", "WA", db=db))) == ["wa-1-1", "wa-1-2"]
    assert 'Did you mean "main"?' in command("status", "--suite", "mian", db=db, status=1)


def test_status_of_nothing_says_what_to_run(results, db, command):
    assert "tood-bench run demo" in command("status", db=db)
    assert not results.exists()


def test_status_does_not_claim_that_a_job_is_gone_when_it_cannot_know(results, squeue, command):
    Sample(weights="").into(Store(results))
    assert re.search("submitted .* as job 7_0.*no squeue here", command("status"), re.DOTALL)
    squeue("echo controller down >&2; exit 1")
    assert re.search("submitted .* as job 7_0.*controller down", command("status"), re.DOTALL)
    squeue("true")
    assert re.search("unfinished .* Slurm job 7_0 has left the queue", command("status"))


def test_upkeep_imports_nothing_heavy(results):
    trained(Store(results), Sample())
    script = f"""
import sys
from tood_bench.cli.commands import app
for command in (["status"], ["merge", {str(results)!r}], ["clean"]):
    app([*command, "--results", {str(results)!r}], standalone_mode=False)
assert not {{"torch", "matplotlib", "pandas", "alembic", "submitit"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_clean_frees_finished_runs_and_keeps_their_results(store, results, db, command):
    trained(store, Sample(), Sample(seed=2, weights="ab"), Sample(seed=3), Sample("wa"))
    Sample("lwf").save_checkpoints(results)
    (results / "runs/der-1-1/features").mkdir()
    (results / "runs/der-1-1/features/0.npy").write_bytes(bytes(2_500_000))
    before, numbers = files(results / "runs"), trainings(store)

    with lock_of(results, "der-3-1"):
        assert "Would free 2.5 MB of 1 run." in command("clean", "--learner", "der", "--dry-run", db=db)
        assert files(results / "runs") == before
        message = command("clean", "--learner", "der", db=db)
    assert cells(message) == {"der-1-1": ["2.5 MB", "for a new calibrator or OOD set"]}
    for reason in ("in use or queued: der-3-1", "unfinished: der-2-1", "unknown to .*: lwf-1-1"):
        assert re.search(f"Kept, as {reason}", message)
    assert kept(results) == ["der-2-1", "der-3-1", "lwf-1-1", "wa-1-1"]

    assert re.search("der-2-1 .* to finish", command("clean", "--unfinished", db=db))
    assert kept(results) == ["lwf-1-1"]
    assert trainings(store) == numbers
    assert "nothing to free" in command("clean", db=db)


def test_clean_keeps_a_run_that_another_suite_still_needs(results, command):
    trained(Store(results), Sample(), Sample(weights="", calibrators=("knn",), suite="more"))
    assert "Kept, as unfinished: der-1-1" in command("clean", "--suite", "main")
    assert kept(results) == ["der-1-1"]


def test_clean_frees_outdated_runs_and_keeps_tracebacks(results, command):
    trained(Store(results), Sample(), Sample(version="2"))
    RunFolder(results, "der-1-2").traceback.write_text("Traceback")
    command("clean")
    assert [str(path) for path in files(results / "runs")] == ["der-1-2/traceback.txt"]


def test_clean_keeps_what_is_or_may_be_queued(results, squeue, command):
    trained(Store(results), Sample(weights="a"))
    assert "Kept, as in use or queued: der-1-1" in command("clean", "--unfinished")
    squeue(f"echo '7_0|PENDING|{results.resolve()}'")
    assert "Kept, as in use or queued: der-1-1" in command("clean", "--unfinished")
    squeue("exit 1")
    assert "Slurm does not say" in command("clean", "--unfinished", status=1)
    assert kept(results) == ["der-1-1"]
