"""Our accuracies beside those that the methods' authors and other libraries report."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tood_bench.report.blocks import NOT_COMPARABLE, Cell, Number, Table
from tood_bench.report.continual.grid import ContinualGrid
from tood_bench.report.continual.published import ACCURACY_SOURCES, published_accuracy
from tood_bench.report.seed_groups import SeedGroup


def beside_published_accuracy(grid: ContinualGrid) -> Table:
    rows: list[list[Cell]] = []
    credited: dict[str, list[str]] = {}
    for row in grid.rows:
        seed_group = grid.representative(row)
        if theirs := published_accuracy(grid.dataset, row.learner, seed_group.first.settings):
            final = _pair(seed_group, "final_accuracy", theirs["final"])
            average = _pair(seed_group, "avg_inc_accuracy", theirs["average"])
            rows.append([row.label, *final, *average, _shortening(seed_group.first.settings, theirs["epochs"])])
            credited.setdefault(theirs["source"], []).append(row.label)
    header = ["Learner", "Final", "Published final", "Average", "Published average", "Shortened"]
    notes = [f"{', '.join(labels)}: published in {ACCURACY_SOURCES[source]}." for source, labels in credited.items()]
    title = f"{grid.full_title}: accuracy (%), measured here and as published"
    return Table("published_accuracy", title, header, rows, ["The average is over checkpoints.", *notes])


def _pair(seed_group: SeedGroup, metric: str, published: str) -> list[Cell]:
    ours = seed_group.number(metric)
    # Its caveats are about the TOOD paper, which is not what it is set beside.
    ours = ours and replace(ours, notes=tuple(note for note in ours.notes if not note.startswith(NOT_COMPARABLE)))
    return [ours, Number(float(published)) if published else None]


def _shortening(settings: Mapping[str, Any], epochs: str) -> str:
    sizes = {split: settings.get(f"dataset.{split}_per_class") for split in ("train", "test")}
    found = [f"{size} {split} images a class" for split, size in sizes.items() if size]
    if epochs and settings.get("training.epochs") != int(epochs):
        found.append(f"{settings.get('training.epochs')} of {epochs} epochs")
    return ", ".join(found) or "no"
