"""Jobs that really train, on a real Slurm."""

import re
from pathlib import Path

import pytest

TINY = ("--set", "learners=[der]", "--set", "training.epochs=2")

SUITE = """
datasets: [digits]
backbone: convnet
precision: float32
training: {epochs: 2, batch_size: 32, lr: 0.05}
learners: [{name: "stalling:Stalling", memory: 80}]
calibration: {memory: 200}
calibrators: [energy, mean_shift]
seeds: [1, 2]
"""

STALLING = """
import itertools, os, time
from tood_bench.learners.der import DarkExperienceReplay

STEPS = itertools.count()


class Stalling(DarkExperienceReplay):
    def loss(self, batch):
        is_first_start = "SLURM_JOB_ID" in os.environ and "SLURM_RESTART_COUNT" not in os.environ
        if is_first_start and "NO_STALLING" not in os.environ and self.task.number == 1 and next(STEPS) == 12:
            print("stalled", flush=True)
            time.sleep(3600)
        return super().loss(batch)
"""


def test_an_array_completes_and_later_commands_collect_it(cluster, monkeypatch):
    suite = ("demo", *TINY, "--set", "seeds=[1, 2]")
    with monkeypatch.context() as interactive_job:
        for name, value in {"JOB_ID": "999999", "MEM_PER_CPU": "100", "NTASKS": "3"}.items():
            interactive_job.setenv(f"SLURM_{name}", value)
        assert "Submitted 2 runs" in cluster.submit(*suite)
    jobs = cluster.jobs()
    assert "Submitted" not in cluster.submit(*suite)
    cluster.wait()
    assert len(list((cluster.results / "inbox").iterdir())) == 8

    cluster.command("report", "--out", "reports")
    assert not list((cluster.results / "inbox").iterdir())
    assert "2 runs: 2 finished." in cluster.command("status")
    assert "All 2 runs of demo are finished" in cluster.submit(*suite)
    assert cluster.jobs() == jobs
    assert [job.partition("_")[2] for job in jobs] == ["0", "1"]
    cluster.command("run", *suite, results="local")
    assert cluster.rows() == cluster.rows("local") != []


def test_preempted_and_timed_out_jobs_resume_to_the_rows_of_a_local_run(cluster):
    Path("lab").mkdir()
    Path("lab/suite.yaml").write_text(SUITE)
    Path("lab/stalling.py").write_text(STALLING)
    cluster.submit("lab/suite.yaml", "--save-every", "0")
    preempted, timed_out = cluster.jobs()
    cluster.wait_until(lambda: all("stalled" in cluster.log(job) for job in (preempted, timed_out)))
    status = cluster.command("status")
    assert len(re.findall(r"running +1/4 +0/2 .* running as job", status)) == 2
    assert "in use or queued" in cluster.command("clean", "--unfinished")

    cluster.slurm("scontrol", "requeue", preempted)
    assert "#SBATCH --signal=USR2@30" in next((cluster.results / "slurm").glob("*_submission.sh")).read_text()
    cluster.slurm("scancel", "--signal=USR2", timed_out)
    assert "Submitted" not in cluster.submit("lab/suite.yaml")
    cluster.wait()

    assert "2 runs: 2 finished." in cluster.command("status")
    for job in (preempted, timed_out):
        before, after = (re.findall(r"task \S+ epoch [\d/]+", each) for each in cluster.log(job).split("stalled"))
        assert before[-1] == after[0] == "task 2/4, epoch 2/2"
    cluster.command("run", "lab/suite.yaml", results="local")
    assert cluster.rows() == cluster.rows("local") != []


def test_a_cancelled_job_is_submitted_again_at_once_and_resumes(cluster, monkeypatch):
    Path("suite.yaml").write_text(SUITE.replace("stalling", "cancelled").replace("[1, 2]", "[1]"))
    Path("cancelled.py").write_text(STALLING)
    cluster.submit("suite.yaml")
    (cancelled,) = cluster.jobs()
    cluster.wait_until(lambda: "stalled" in cluster.log(cancelled))
    monkeypatch.setenv("NO_STALLING", "1")
    cluster.slurm("scancel", cancelled)
    assert "Submitted 1 run" in cluster.submit("suite.yaml")
    cluster.wait()

    assert "Mean Shift" in cluster.command("run", "suite.yaml")
    assert {row["calibrator"] for row in cluster.rows()} == {"energy", "mean_shift"}
    assert re.findall(r"task \S+ epoch [\d/]+", cluster.log(cluster.jobs()[0]))[0] == "task 2/4, epoch 1/2"


@pytest.mark.parametrize(
    ("module", "source", "reason"),
    [("edited", STALLING + "CHANGE = 1", "was edited after this run was planned"), ("broken", "1 / 0", "ZeroDivision")],
    ids=["edited", "broken"],
)
def test_a_plugin_that_changes_while_its_job_waits_fails_the_run(cluster, module, source, reason):
    Path("suite.yaml").write_text(SUITE.replace("stalling", module))
    Path(f"{module}.py").write_text(STALLING)
    cluster.submit("suite.yaml", "--set", "seeds=[1]", "--partition", "closed")
    Path(f"{module}.py").write_text(source)
    cluster.slurm("scontrol", "update", f"JobId={cluster.jobs()[0]}", "Partition=main")
    cluster.wait()
    assert re.search(f"failed .*{reason}", cluster.command("status"))
