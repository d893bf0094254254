"""How the training went."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from tood_bench.records import TrainingStep
from tood_bench.report.blocks import Figure, Panel
from tood_bench.report.continual.grid import ContinualGrid, Row
from tood_bench.report.marks import look
from tood_bench.report.seed_groups import figure_notes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Points = tuple[list[float], list[float]]
OF_AN_EPOCH = {"loss": "Loss", "rate": "Learning rate", "speed": "Images a second"}
MOST_SEEDS = 6


def training_curves(grid: ContinualGrid, row: Row) -> Figure:
    cell = grid.representative(row)
    results = [result for result in cell.results if result.training][:MOST_SEEDS]
    steps = [step for result in results for step in result.training]

    def draw(points: Callable[[TrainingStep], Points], has_marks: bool, axes: Axes) -> None:
        for position, result in enumerate(results):
            x, y = (np.concatenate(axis) for axis in zip(*map(points, result.training), strict=True))
            axes.plot(x, y, markersize=3 if has_marks else 0, **look(position, f"Seed {result.run.seed}"))

    panels = [
        Panel(title, partial(draw, partial(_epochs, key), min(len(step.epochs) for step in steps) < 2))
        for key, title in OF_AN_EPOCH.items()
        if any(step.epochs for step in steps)
    ]
    watched = dict.fromkeys(name for step in steps for name in step.watched)
    panels += [Panel(name.capitalize(), partial(draw, partial(_watched, name), True)) for name in watched]
    return Figure(
        name=f"training-{row.slug}",
        title=f"{row.label} on {grid.title}: training",
        reading="Each task's epochs fill one unit of the axis. The learner's own values stand at a task's end.",
        panels=panels,
        x="Tasks trained",
        y="",
        notes=figure_notes([(row.label, "", cell)]),
        columns=2,
        same_y=False,
    )


def _epochs(key: str, step: TrainingStep) -> Points:
    """A gap follows, so that no line joins two tasks."""
    places = [step.checkpoint + (number + 1) / len(step.epochs) for number in range(len(step.epochs))]
    return [*places, np.nan], [*(dict(epoch)[key] for epoch in step.epochs), np.nan]  # type: ignore[list-item]


def _watched(name: str, step: TrainingStep) -> Points:
    return [step.checkpoint + 1], [step.watched.get(name, np.nan)]
