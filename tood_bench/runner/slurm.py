"""Submits assignments as a Slurm job array, and knows which are still in the queue."""

import pickle
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tood_bench.errors import UserError
from tood_bench.files import write_atomically
from tood_bench.runner.assignments import Assignment, Event
from tood_bench.suite.loading import find_modules_in

MOST_TIMEOUTS = 100
WARNING_SECONDS = 30
"""How long before its time limit a job is told to requeue itself."""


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
    from filelock import FileLock

    if not shutil.which("sbatch"):
        raise UserError("--slurm needs sbatch, which is not on this machine's PATH.")
    (results / "locks").mkdir(parents=True, exist_ok=True)
    return FileLock(results / "locks" / "submission.lock")


def submitted_runs(results: Path) -> dict[str, str]:
    """The Slurm job of each run that was ever submitted from this folder."""
    return {path.stem: path.read_text() for path in (results / "slurm").glob("*.job")}


def queued_runs(results: Path) -> dict[str, str]:
    """The state of each run that waits or runs on Slurm. It asks `squeue`, since `sacct` needs accounting."""
    submitted = submitted_runs(results)
    if not submitted or not shutil.which("squeue"):
        return {}
    command = ["squeue", "--noheader", "--array", "--format=%i|%T|%Z"]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    if answer.returncode:
        raise UserError(f"Slurm does not say which runs are still queued: {answer.stderr.strip()}")
    jobs = (line.split("|", 2) for line in answer.stdout.splitlines())
    # A copy of this folder has the same job numbers, but those jobs do not write to it.
    states = {job: state.lower() for job, state, folder in jobs if Path(folder) == results.resolve()}
    return {run: f"{states[job]} as job {job}" for run, job in submitted.items() if job in states}


def submit(assignments: Sequence[Assignment], modules: Path, device: str, resources: Resources) -> str:
    """Give the array's job number."""
    import submitit
    from submitit.core.utils import FailedJobError

    results = assignments[0].folder.results.resolve()
    executor = submitit.SlurmExecutor(results / "slurm", max_num_timeout=MOST_TIMEOUTS)
    executor.update_parameters(
        job_name="tood-bench",
        partition=resources.partition,
        account=resources.account,
        gres=f"gpu:{resources.gpus}" if resources.gpus else None,
        cpus_per_task=resources.cpus,
        time=resources.minutes,
        mem=resources.memory,
        array_parallelism=resources.at_once or len(assignments),
        signal_delay_s=WARNING_SECONDS,
        stderr_to_stdout=True,
        additional_parameters={"requeue": True, "chdir": str(results)},
    )
    moved = [replace(each, folder=replace(each.folder, results=results)) for each in assignments]
    tasks = [_Task(pickle.dumps(each), device, (modules, Path.cwd())) for each in moved]
    try:
        jobs = executor.submit_array(tasks)
    except FailedJobError as error:
        reasons = [line for line in f"{error}\n{error.__cause__}".splitlines() if line.startswith("sbatch:")]
        raise UserError("\n".join(["Slurm refused the jobs.", *dict.fromkeys(reasons)])) from error
    for assignment, job in zip(moved, jobs, strict=True):
        write_atomically(assignment.folder.submission, job.job_id.encode())
    return jobs[0].job_id.partition("_")[0]


@dataclass(frozen=True)
class _Task:
    assignment: bytes
    """Unpickled only once users' modules can be found."""
    device: str
    module_folders: tuple[Path, ...]

    def __call__(self) -> None:
        from tood_bench.runner.worker import work

        find_modules_in(*self.module_folders)
        work(pickle.loads(self.assignment), self.device, _log)

    def checkpoint(self) -> Any:
        """submitit requeues what this gives. All state is in the run's checkpoints, so that is the same task."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def _log(event: Event) -> None:
    if event.stage or event.note:
        print(event.note or event.stage, file=sys.stderr, flush=True)
