"""Submitting, with jobs that wait in a partition that never starts them."""

import re
import shutil
from pathlib import Path

import pytest

from tood_bench.errors import UserError
from tood_bench.runner import slurm

WAITING = ("demo", "--set", "learners=[der]", "--set", "training.epochs=2", "--partition", "closed")


def test_queued_runs_are_neither_submitted_again_nor_trained_here(cluster, monkeypatch):
    cluster.submit(*WAITING, "--time", "1-02:03:00")
    (first,) = cluster.jobs()
    assert cluster.slurm("squeue", "--noheader", "--jobs", first, "--format=%P %l %m %c") == "closed 1-02:03:00 2G 1\n"
    monkeypatch.setenv("SQUEUE_STATES", "running")

    assert "Submitted 2 runs" in cluster.submit(*WAITING, "--set", "seeds=[1, 2, 3]")
    assert "Submitted" not in cluster.submit(*WAITING, "--set", "seeds=[1, 2, 3]")
    assert "On Slurm: 1 run." in cluster.command("run", *WAITING)
    assert not (cluster.results / "runs").exists()
    status = cluster.command("status")
    assert re.search(f"1 +queued +0/4 .* pending as job {first}\n", status)
    assert "3 runs: 3 queued." in status


def test_status_names_a_job_that_has_vanished(cluster):
    cluster.submit(*WAITING)
    (job,) = cluster.jobs()
    cluster.slurm("scancel", job)
    cluster.wait()
    assert re.search(f"unfinished .* Slurm job {job} has left the queue", cluster.command("status"))


def test_a_copy_of_the_folder_does_not_wait_for_the_originals_jobs(cluster):
    cluster.submit(*WAITING)
    shutil.copytree(cluster.results, "copy")
    assert len(slurm.queued_runs(cluster.results)) == 1
    assert slurm.queued_runs(Path("copy")) == {}


def test_more_runs_than_an_array_holds_go_into_several(cluster, monkeypatch):
    monkeypatch.setattr(slurm, "LARGEST_ARRAY", 2)
    assert re.search(r"Submitted 3 runs as Slurm job \d+, \d+\.", cluster.submit(*WAITING, "--set", "seeds=[1, 2, 3]"))
    assert len(set(cluster.jobs())) == len(slurm.queued_runs(cluster.results)) == 3


def test_a_refusal_gives_slurms_reason_once(cluster):
    message = cluster.submit(*WAITING, "--partition", "nowhere", status=1)
    assert "Slurm refused the jobs." in message
    assert message.count("invalid partition specified: nowhere") == 1
    assert cluster.jobs() == []


def test_what_a_job_could_not_use_is_refused(cluster):
    assert "--device takes one device" in cluster.submit(*WAITING, "--device", "cuda:0,cuda:1", status=1)
    assert "as patterns" in cluster.submit(*WAITING, results="100%joy", status=1)


def test_slurm_needs_sbatch(shell, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "--slurm needs sbatch" in shell.submit(*WAITING, status=1)


@pytest.mark.parametrize(("limit", "minutes"), [("90", 90), ("12:00:00", 720), ("2-01:00:30", 2941)])
def test_time_limits(limit, minutes):
    assert slurm.Resources(None, None, 1, 4, limit, "16G", None).minutes == minutes


@pytest.mark.parametrize(
    ("partition", "limit", "message"),
    [("a b", "10", "--partition cannot be"), (None, "1", "at least two minutes"), (None, "1h", "--time should be")],
)
def test_bad_resources(partition, limit, message):
    with pytest.raises(UserError, match=message):
        slurm.Resources(partition, None, 1, 4, limit, "16G", None)
