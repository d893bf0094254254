"""Submits runs as a Slurm job array, and knows which are still in the queue."""

from __future__ import annotations

import io
import os
import pickle
import re
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stderr
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tood_bench.errors import UserError
from tood_bench.files import locked, write_atomically

if TYPE_CHECKING:
    from submitit import SlurmExecutor

    from tood_bench.runs.pending import PendingRun

JOB_NAME = "tood-bench"
LARGEST_ARRAY = 1000
"""What Slurm allows by default."""
MOST_TIMEOUTS = 100
WARNING_SECONDS = 30
"""How long before its time limit a job is told to requeue itself."""
ENDING_SECONDS = 60
"""Twice what Slurm gives a cancelled job by default."""


@dataclass(frozen=True)
class Resources:
    partition: str | None
    account: str | None
    gpus: int
    cpus: int
    time: str
    memory: str
    at_once: int | None

    def __post_init__(self) -> None:
        # These go into a batch script.
        for option, value in (("--partition", self.partition), ("--account", self.account), ("--mem", self.memory)):
            if value is not None and not re.fullmatch(r"[\w.,@+-]+", value):
                raise UserError(f'{option} cannot be "{value}".')
        if self.gpus > 1:
            raise UserError(
                f"A run uses one GPU, so --gpus {self.gpus} would reserve idle ones. Use --jobs for several runs."
            )
        if self.minutes < 2:
            raise UserError("--time must be at least two minutes.")

    @property
    def minutes(self) -> int:
        if self.time.isdecimal():
            return int(self.time)
        if not (match := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", self.time)):
            raise UserError(f'--time should be minutes or [D-]HH:MM:SS, not "{self.time}".')
        days, hours, minutes, seconds = (int(part or 0) for part in match.groups())
        return (days * 24 + hours) * 60 + minutes + bool(seconds)


def submission_lock(results: Path, resources: Resources | None) -> AbstractContextManager[Any]:
    """Held from looking at the queue until submitting, so that two commands cannot both submit one run."""
    if resources is None:
        return nullcontext()
    if not shutil.which("sbatch"):
        raise UserError("--slurm needs sbatch, which is not on this machine's PATH.")
    _let_jobs_end(results)
    return locked(results / "locks" / "submission.lock")


def _let_jobs_end(results: Path) -> None:
    """While a job is completing, the queue does not say whether it was cancelled or will start again."""
    deadline = time.monotonic() + ENDING_SECONDS
    while time.monotonic() < deadline and any(each.startswith("completing") for each in queued_runs(results).values()):
        time.sleep(2)


def submitted_runs(results: Path) -> dict[str, str]:
    """The Slurm job of each run that was ever submitted from this folder."""
    return {path.stem: path.read_text() for path in (results / "slurm").glob("*.job")}


def sees_queue() -> bool:
    return shutil.which("squeue") is not None


def job_log(results: Path, job: str) -> Path:
    return results / "slurm" / f"{job}_0_log.out"


def queued_runs(results: Path) -> dict[str, str]:
    """The state of each run that waits or runs on Slurm. It asks `squeue`, since `sacct` needs accounting."""
    submitted = submitted_runs(results)
    if not submitted or not sees_queue():
        return {}
    command = ["squeue", "--all", "--noheader", "--array", f"--name={JOB_NAME}", "--format=%i|%T|%Z"]
    # A user's own defaults for squeue could hide a job, which would then be submitted again.
    plain = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    answer = subprocess.run(command, capture_output=True, text=True, env=plain, check=False)
    if answer.returncode:
        raise UserError(f"Slurm does not say which runs are still queued: {answer.stderr.strip()}")
    jobs, here = (line.split("|", 2) for line in answer.stdout.splitlines()), results.resolve()
    # A copy of this folder has the same job numbers, but those jobs do not write to it.
    states = {job: state.lower() for job, state, folder in jobs if Path(folder) == here}
    return {run: f"{states[job]} as job {job}" for run, job in submitted.items() if job in states}


def submit(pending_runs: Sequence[PendingRun], modules: Path, device: str, resources: Resources) -> str:
    """Give the array's job number, or several if one array cannot hold the runs."""
    from submitit.core.utils import FailedJobError

    from tood_bench.runner.slurm_task import SlurmTask

    results, arrays = pending_runs[0].folder.results.resolve(), []
    if "," in device:
        raise UserError("With --slurm each run has its own job, so --device takes one device. Use --jobs for several.")
    if {"%", "\\"} & set(str(results)):
        raise UserError(f"Slurm reads % and \\ in a path as patterns. Choose other --results than {results}.")
    executor = _executor(results, resources)
    moved = [replace(each, folder=replace(each.folder, results=results)) for each in pending_runs]
    tasks = [SlurmTask(each.folder, pickle.dumps(each), device, resources.cpus, modules, Path.cwd()) for each in moved]
    for first in range(0, len(tasks), LARGEST_ARRAY):
        array = tasks[first : first + LARGEST_ARRAY]
        try:
            with _outside_any_job(), redirect_stderr(io.StringIO()):  # submitit prints what it also raises.
                jobs = executor.submit_array(array)
        except FailedJobError as error:
            taken = f" The first {first:,} runs were submitted." if first else ""
            raise UserError(f"Slurm refused the jobs.{taken}\n{error}") from error
        for task, job in zip(array, jobs, strict=True):
            write_atomically(task.folder.submission, job.job_id.encode())
        arrays.append(jobs[0].job_id.partition("_")[0])
    return ", ".join(arrays)


def _executor(results: Path, resources: Resources) -> SlurmExecutor:
    from submitit import SlurmExecutor

    executor = SlurmExecutor(results / "slurm", max_num_timeout=MOST_TIMEOUTS)
    executor.update_parameters(
        job_name=JOB_NAME,
        partition=resources.partition,
        account=resources.account,
        gres=f"gpu:{resources.gpus}" if resources.gpus else None,
        cpus_per_task=resources.cpus,
        time=resources.minutes,
        mem=resources.memory,
        array_parallelism=resources.at_once or LARGEST_ARRAY,
        signal_delay_s=WARNING_SECONDS,
        stderr_to_stdout=True,
        wckey=None,  # submitit's own key is refused by clusters that enforce theirs.
        srun_args=[f"--cpus-per-task={resources.cpus}"],  # Slurm 22.05's srun does not inherit it.
        additional_parameters={"requeue": True, "chdir": str(results)},
    )
    return executor


@contextmanager
def _outside_any_job() -> Iterator[None]:
    """Submitted from an interactive job, the new ones would inherit its cores and memory, and fail to start."""
    names = [name for name in os.environ if name.startswith("SLURM_") and not name.startswith("SLURM_CONF")]
    hidden = {name: os.environ.pop(name) for name in names} if "SLURM_JOB_ID" in os.environ else {}
    try:
        yield
    finally:
        os.environ.update(hidden)
