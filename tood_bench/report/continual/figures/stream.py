"""AUROC as the stream goes on."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tood_bench.metrics.stream import row_means
from tood_bench.outputs import Floats
from tood_bench.report.blocks import ColourScale, Figure, Panel
from tood_bench.report.continual.figures.layouts import by_learner, notes_on, panel_columns
from tood_bench.report.continual.grid import ContinualGrid, Row
from tood_bench.report.marks import AFTER_TASK, mean_line, task_ticks
from tood_bench.report.seed_groups import SeedGroup

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_TASKS_WITH_NUMBERS = 6
CHANCE = 50


def auroc_over_stream(grid: ContinualGrid) -> Figure:
    def line(axes: Axes, seed_group: SeedGroup, style: dict[str, Any]) -> None:
        mean_line(axes, seed_group.stacked(lambda measured: row_means(measured.matrix())), **style)

    reading = (
        "The mean AUROC of the seen tasks at each checkpoint, in a band of one sd over seeds. "
        "A line's mean height is its value in the main table; 50 is chance."
    )
    return by_learner(grid, line, "auroc", "AUROC over the stream", reading=reading, x=AFTER_TASK, y="AUROC (%)")


def heat_map(grid: ContinualGrid, row: Row) -> Figure:
    columns = panel_columns(grid, row)
    matrices = [row.seed_groups[column].stacked(lambda measured: measured.matrix()).mean(axis=0) for column in columns]
    # Centred on chance, and the same for every learner, so that a colour always means one value.
    scale = ColourScale("AUROC (%)", 0, 2 * CHANCE, "RdBu")
    return Figure(
        name=f"heat_map-{row.slug}",
        title=f"{row.label} on {grid.title}: R[t,\N{NO-BREAK SPACE}i]",
        reading="The AUROC of task i at checkpoint t. A column that pales downward is a task being forgotten; "
        "white is chance, and red is worse.",
        panels=[
            Panel(grid.columns[column], partial(_draw_matrix, matrix, scale))
            for column, matrix in zip(columns, matrices, strict=True)
        ],
        x="Task i",
        y=f"{AFTER_TASK} t",
        notes=notes_on(grid, {row: columns}),
        columns=2,
        panel_height=1.15,
        scale=scale,
    )


def _draw_matrix(matrix: Floats, scale: ColourScale, axes: Axes) -> None:
    axes.imshow(matrix, scale.colours, vmin=scale.low, vmax=scale.high, aspect="auto", interpolation="none")
    ticks = task_ticks(len(matrix), most=6)
    axes.set(xticks=ticks, yticks=ticks)
    if len(matrix) <= MOST_TASKS_WITH_NUMBERS:
        for checkpoint, task in np.argwhere(~np.isnan(matrix)).tolist():
            value = matrix[checkpoint, task]
            colour = "white" if abs(value - CHANCE) > 30 else "black"
            axes.text(task, checkpoint, f"{value:.0f}", color=colour, size=7.5, ha="center", va="center_baseline")
