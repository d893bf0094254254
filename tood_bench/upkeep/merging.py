"""Joins results folders: their records, then the checkpoints that those records came from."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tood_bench.files import atomic
from tood_bench.runner import slurm
from tood_bench.runs.folder import RunFolder
from tood_bench.runs.locks import claimed
from tood_bench.store import Store
from tood_bench.store.merging import Merged, merge_contents
from tood_bench.store.sources import read_source


@dataclass(frozen=True)
class Joined:
    store: Store
    merged: list[Merged]
    """One for each source."""
    run_ids: set[str]


@dataclass
class Copied:
    checkpoints: int = 0
    busy_runs: int = 0
    bare_runs: int = 0
    """Merged runs that still lack some of their checkpoints."""


def merge_records(sources: Sequence[Path], results: Path, db: str | None) -> Joined:
    contents = [read_source(source) for source in sources]  # All are read before anything is written.
    store = Store(results, db)
    # `merge results --db URL` names one folder twice, and its inbox belongs to its own database.
    if results.resolve() not in map(Path.resolve, sources):
        store.collect()
    run_ids = {history.run.id for each in contents for history in each.histories}
    return Joined(store, merge_contents(store, contents), run_ids)


def copy_checkpoints(sources: Sequence[Path], joined: Joined) -> Copied:
    """Without them, a new calibrator would train a run again, and other hardware would give it other numbers."""
    results, copied = joined.store.folder, Copied()
    weights = {entry.run.id: entry.progress.weights for entry in joined.store.entries() if entry.progress}
    present = {path.name for source in sources for path in (source / "runs").glob("*")}
    queued = slurm.queued_runs(results) if present else {}
    for run_id in sorted(joined.run_ids & set(weights)):
        ours, its = RunFolder(results, run_id), weights[run_id]
        offered = [RunFolder(source, run_id) for source in sources if run_id in present]
        if wanted := _wanted(ours, offered, its):
            with claimed(ours) as is_free:
                if not is_free or run_id in queued:
                    copied.busy_runs += 1
                    continue
                _copy(wanted, ours)
                copied.checkpoints += len(wanted)
        copied.bare_runs += not all(ours.lineage(task) == its[: task + 1] for task in range(len(its)))
    return copied


def _wanted(ours: RunFolder, offered: Sequence[RunFolder], weights: list[str]) -> dict[int, Path]:
    wanted = {}
    for task in range(len(weights)):
        if ours.lineage(task) == weights[: task + 1]:
            continue
        found = [each.checkpoint(task) for each in offered if each.lineage(task) == weights[: task + 1]]
        if found:
            wanted[task] = found[0]
        elif ours.checkpoint(task).exists():  # Of another training, whose chain must not be joined to this one.
            return {}
    return wanted


def _copy(wanted: dict[int, Path], ours: RunFolder) -> None:
    # Another training's checkpoints all go first, so that an interruption cannot leave some of each.
    for task in wanted:
        ours.checkpoint(task).unlink(missing_ok=True)
    for task, path in wanted.items():
        with atomic(ours.checkpoint(task)) as scratch:
            shutil.copyfile(path, scratch)
