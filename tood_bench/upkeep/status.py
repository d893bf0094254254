"""Where each run stands, from the database, the locks and Slurm's queue."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tood_bench.errors import UserError
from tood_bench.records import Progress, Run
from tood_bench.runner import slurm
from tood_bench.runs.folder import RunFolder
from tood_bench.runs.locks import is_in_use
from tood_bench.store import StoreEntry

STATES = ("finished", "running", "queued", "submitted", "unfinished", "not started", "failed", "outdated")


@dataclass(frozen=True)
class Activity:
    """What is at work on a folder. Look before reading the database, or a run that ends in between looks stopped."""

    results: Path
    locked: set[str]
    submitted: dict[str, str]
    queued: dict[str, str]
    blind: str | None
    """Why Slurm's queue is unknown, if it is."""

    @classmethod
    def of(cls, results: Path) -> Activity:
        submitted, queued, blind = slurm.submitted_runs(results), {}, None
        if submitted and not slurm.sees_queue():
            blind = "There is no squeue here, so the state of submitted jobs is unknown."
        try:
            queued = slurm.queued_runs(results)
        except UserError as error:
            blind = str(error)
        locks = (results / "locks").glob("*.lock")
        locked = {path.stem for path in locks if is_in_use(RunFolder(results, path.stem))}
        return cls(results, locked, submitted, queued, blind)


@dataclass(frozen=True)
class RunStatus:
    run: Run
    progress: Progress | None
    state: str
    finished: int
    results: int
    """Outdated ones do not count."""
    note: str


def by_run(entries: Iterable[StoreEntry]) -> list[list[StoreEntry]]:
    runs: dict[str, list[StoreEntry]] = {}
    for entry in sorted(entries, key=lambda each: (each.run.dataset, each.run.learner, each.run.seed, each.run.id)):
        runs.setdefault(entry.run.id, []).append(entry)
    return list(runs.values())


def run_status(entries: Sequence[StoreEntry], activity: Activity) -> RunStatus:
    """Of the entries of one run."""
    current = [entry for entry in entries if entry.state != "outdated"]
    finished = sum(entry.state == "finished" for entry in current)
    state, note = _state(entries[0].run.id, current, activity)
    if current and (outdated := len(entries) - len(current)):
        note = "; ".join(filter(None, [note, f"{outdated} more outdated"]))
    return RunStatus(entries[0].run, entries[0].progress, state, finished, len(current), note)


def _state(run_id: str, current: Sequence[StoreEntry], activity: Activity) -> tuple[str, str]:
    failure, on_slurm = _failure(current), activity.queued.get(run_id, "")
    if current and all(entry.state == "finished" for entry in current):
        return "finished", ""
    if run_id in activity.locked or on_slurm:
        is_running = run_id in activity.locked or on_slurm.startswith("running")
        return "running" if is_running else "queued", "; ".join(filter(None, [on_slurm, failure]))
    if not current:
        return "outdated", "its learner, backbone, calibrators or images have changed, and been run since"
    if failure:
        return "failed", failure
    if job := activity.submitted.get(run_id):
        if activity.blind:
            return "submitted", f"as job {job}"
        log = slurm.job_log(activity.results, job)
        return "unfinished", f"Slurm job {job} has left the queue; {f'see {log}' if log.exists() else 'it has no log'}"
    has_begun = current[0].progress or RunFolder(activity.results, run_id).path.exists()
    return "unfinished" if has_begun or any(entry.scored_checkpoints for entry in current) else "not started", ""


def _failure(entries: Sequence[StoreEntry]) -> str:
    calibrators: dict[str, list[str]] = {}
    for entry in entries:
        if entry.error:
            calibrators.setdefault(" ".join(entry.error.split()), []).append(entry.score.calibrator)
    return "; ".join(
        error if len(names) == len(entries) else f"{', '.join(dict.fromkeys(names))}: {error}"
        for error, names in calibrators.items()
    )
