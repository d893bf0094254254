"""Frees runs' checkpoints and kept features. Their results stay in the database."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tood_bench.records import Run
from tood_bench.runner import slurm
from tood_bench.runs.folder import RunFolder
from tood_bench.runs.locks import claimed
from tood_bench.store import Selection, Store, StoreEntry
from tood_bench.upkeep.status import by_run


@dataclass(frozen=True)
class Freed:
    run: Run
    bytes: int
    is_finished: bool


@dataclass
class Cleaning:
    freed: list[Freed] = field(default_factory=list)
    busy: list[Run] = field(default_factory=list)
    """In use, or queued on Slurm."""
    unfinished: list[Run] = field(default_factory=list)
    strangers: list[str] = field(default_factory=list)
    """Run folders that this database does not know, which may be another one's."""


def clean(store: Store, selection: Selection, *, unfinished: bool, dry_run: bool) -> Cleaning:
    queued = slurm.queued_runs(store.folder)
    unseen = {} if slurm.sees_queue() else slurm.submitted_runs(store.folder)  # These too may be queued.
    stored = store.entries()
    runs = {entries[0].run.id: entries for entries in by_run(stored)}
    selected = {entry.run.id for entry in selection.checked(stored, store.name)}
    present = {path.name for path in (store.folder / "runs").glob("*") if path.is_dir()}
    cleaning = Cleaning(strangers=sorted(present - set(runs)))
    for entries in runs.values():
        run, folder = entries[0].run, RunFolder(store.folder, entries[0].run.id)
        if run.id not in present or run.id not in selected or not _freeable(folder):
            continue
        with claimed(folder) as is_free:
            if not is_free or run.id in queued or (run.id in unseen and not _is_finished(entries)):
                cleaning.busy.append(run)
            elif not _is_finished(entries) and not unfinished:
                cleaning.unfinished.append(run)
            else:
                cleaning.freed.append(Freed(run, sum(map(_size, _freeable(folder))), _is_finished(entries)))
                if not dry_run:
                    free(folder)
    return cleaning


def _is_finished(entries: Sequence[StoreEntry]) -> bool:
    """Every suite counts, selected or not: one that still waits for a score needs the checkpoints."""
    current = [entry for entry in entries if entry.state != "outdated"]
    if current:
        return all(entry.state == "finished" for entry in current)
    return any(entry.scored_checkpoints == entry.run.tasks for entry in entries)


def _freeable(folder: RunFolder) -> list[Path]:
    """A failure's message points to the traceback, so that stays."""
    return [path for path in folder.path.glob("*") if path != folder.traceback]


def _size(path: Path) -> int:
    return sum(each.lstat().st_size for each in (path, *path.rglob("*")) if not each.is_dir())


def free(folder: RunFolder) -> None:
    for path in _freeable(folder):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
    if not folder.traceback.exists() and not folder.path.is_symlink():
        folder.path.rmdir()
