import csv
import io
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tood_bench.cli import main
from tood_bench.runner import slurm

PATIENCE_SECONDS = 300


class Cluster:
    """A user's shell on the login node. The space in the folder's name has to survive the batch script."""

    results = Path("my results")

    def __init__(self, capsys):
        self.capsys = capsys

    def command(self, *arguments, results=None, status=0):
        with pytest.raises(SystemExit) as exit:
            main([*arguments, "--results", str(results or self.results)])
        out, err = self.capsys.readouterr()
        assert exit.value.code == status, err
        return out + err

    def submit(self, *arguments, **options):
        return self.command("run", *arguments, "--slurm", "--gpus", "0", "--cpus", "1", "--mem", "2G", **options)

    def rows(self, results=None):
        return list(csv.DictReader(io.StringIO(self.command("export", results=results))))

    def jobs(self):
        return sorted(slurm.submitted_runs(self.results).values())

    def log(self, job):
        path = slurm.job_log(self.results, job)
        return path.read_text() if path.exists() else ""

    def slurm(self, *command):
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, [self.log(job) for job in self.jobs()]
            time.sleep(0.3)

    def wait(self):
        self.wait_until(lambda: not slurm.queued_runs(self.results))


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    return Cluster(capsys)


@pytest.fixture
def cluster(shell, monkeypatch):
    # Only the throwaway Slurm is ever used, never a real one that this machine belongs to.
    if not os.environ.get("TOOD_BENCH_TEST_SLURM"):
        pytest.skip("TOOD_BENCH_TEST_SLURM is not set: see tests/cluster/slurm.sh")
    monkeypatch.setenv("SLURM_CONF", os.environ["TOOD_BENCH_TEST_SLURM"])
    yield shell
    if jobs := shell.jobs():
        subprocess.run(["scancel", "--quiet", *jobs], check=False)
