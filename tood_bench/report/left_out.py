"""The results that gave no numbers, and why."""

from collections.abc import Iterable, Sequence

from tood_bench.errors import some
from tood_bench.report import names
from tood_bench.report.blocks import Cell, Table
from tood_bench.report.seed_groups import grouped
from tood_bench.store import StoreEntry, variants


def left_out(entries: Sequence[StoreEntry]) -> Table:
    """The entries that have no numbers, with a row for each run and cause."""
    variant = variants(entries)
    waiting = [entry for entry in entries if entry.state != "finished"]
    rows: list[list[Cell]] = [
        [
            names.DATASETS.get(first.run.dataset, first.run.dataset),
            names.LEARNERS.get(first.run.learner, first.run.learner),
            str(first.run.seed),
            first.run.id,
            _listed(suite for entry in group for suite in entry.suites),
            _listed(names.qualified(entry.score.calibrator, variant[entry.score.id]) for entry in group),
            first.state,
            _cause(first),
        ]
        for group in grouped(waiting, lambda entry: (entry.run.id, entry.state, _cause(entry)))
        for first in group[:1]
    ]
    header = ["Dataset", "Learner", "Seed", "Run", "Suites", "Calibrators", "State", "Cause"]
    advice = "Running a suite again finishes what is unfinished, and tries again what failed."
    return Table("left_out", "Results that are in no average", header, rows, [advice])


def _cause(entry: StoreEntry) -> str:
    if entry.state == "outdated":
        return "Its learner, backbone, calibrator or images have changed, and been run since."
    return entry.error or f"{entry.scored_checkpoints} of {entry.run.tasks} checkpoints are scored."


def _listed(items: Iterable[str]) -> str:
    return some(list(dict.fromkeys(items)), limit=6)
