"""What happens in feature space, which no calibration of scores can mend."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from tood_bench import metrics
from tood_bench.outputs import Floats
from tood_bench.report.blocks import Figure, Panel
from tood_bench.report.continual.figures.layouts import learner_look
from tood_bench.report.continual.grid import ContinualGrid
from tood_bench.report.marks import AFTER_TASK, GREY, MOST_MARKERS, look, mean_line, reference_line
from tood_bench.report.seed_groups import SeedGroup, figure_notes
from tood_bench.scoring.summary import GROUPS, Measurements

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def cka(grid: ContinualGrid) -> Figure:
    """OOD forgetting is that of the first calibrator, which is Energy wherever the suite has it."""
    column, label = next(iter(grid.columns.items()))
    seed_groups = {
        row: row.seed_groups[column]
        for row in grid.rows
        if column in row.seed_groups and row.seed_groups[column].has("cka")
    }
    is_numbered = len(seed_groups) * (grid.tasks - 1) <= MOST_MARKERS

    def draw(forgetting: Callable[[Measurements], Floats], axes: Axes) -> None:
        for row, seed_group in seed_groups.items():
            similarity = seed_group.stacked(lambda measured: measured.evaluation_facts[-1]["cka"][:-1]).mean(axis=0)
            style = {"markersize": 4 if grid.tasks <= MOST_MARKERS else 2.2, **learner_look(grid, row)}
            forgotten = seed_group.stacked(forgetting).mean(axis=0)
            axes.plot(similarity, forgotten, linestyle="", alpha=0.85, **style)
            for task, point in enumerate(zip(similarity, forgotten, strict=True) if is_numbered else []):
                axes.annotate(str(task), point, (3, 1), textcoords="offset points", size=7, color=GREY)
        axes.margins(0.08)
        reference_line(axes, 0)

    panels = [
        Panel(f"OOD forgetting, {label}", partial(draw, lambda measured: metrics.forgetting(measured.matrix()))),
        Panel("Accuracy forgetting", partial(draw, lambda measured: metrics.accuracy_forgetting(measured.accuracy()))),
    ]
    return Figure(
        name="cka",
        title=f"{grid.title}: representation change",
        reading="One point for each task but the last. Further left, its features changed more; higher, it was "
        "forgotten more. A high point on the right was forgotten although its features held.",
        panels=panels if seed_groups and grid.tasks > 1 else [],
        x="CKA of a task's first and final features",
        y="Forgetting (points)",
        notes=figure_notes((row.label, label, seed_group) for row, seed_group in seed_groups.items()),
        panel_height=1.3,
        same_y=False,
    )


def crowding(grid: ContinualGrid) -> Figure:
    def draw(seed_group: SeedGroup, axes: Axes) -> None:
        known = seed_group.stacked(
            lambda measured: [each["crowding"]["id_distance"] for each in measured.evaluation_facts]
        )
        mean_line(axes, known, **look(0, "ID"))
        for position, group in enumerate(GROUPS, start=1):
            if group in seed_group.first.measurements.groups.values():
                mean_line(axes, _over_sets(seed_group, "ood_distance", group), **look(position, f"{group.title()}-OOD"))

    reading = (
        "The mean distance from a unit-length feature to the nearest class mean. "
        "Where the gap between the ID line and an OOD line closes, new classes are filling the space between them."
    )
    y = "Distance to the nearest mean"
    return _by_learner(grid, draw, "crowding", "manifold crowding", reading=reading, y=y)


def feature_analogue(grid: ContinualGrid) -> Figure:
    def draw(seed_group: SeedGroup, axes: Axes) -> None:
        mean_line(axes, _over_sets(seed_group, "auroc"), **look(0, "Distance"))
        mean_line(axes, _over_sets(seed_group, "calibrated_auroc"), **look(2, "Calibrated by task"))

    reading = (
        "Detection by the distance to the nearest class mean, as it is and with each task's median and MAD aligned. "
        "Where both lines fall together, calibration does not undo the crowding."
    )
    return _by_learner(grid, draw, "feature_analogue", "calibration in feature space", reading=reading, y="AUROC (%)")


def _by_learner(
    grid: ContinualGrid, draw: Callable[[SeedGroup, Axes], None], name: str, title: str, **rest: Any
) -> Figure:
    seed_groups = {
        row.label: seed_group for row in grid.rows if (seed_group := grid.representative(row)).has("crowding")
    }
    panels = [Panel(label, partial(draw, seed_group)) for label, seed_group in seed_groups.items()]
    notes = [*figure_notes((label, "", seed_group) for label, seed_group in seed_groups.items()), *grid.base_note]
    return Figure(name, f"{grid.title}: {title}", panels=panels, x=AFTER_TASK, notes=notes, columns=2, **rest)


def _over_sets(seed_group: SeedGroup, fact: str, group: str | None = None) -> Floats:
    return seed_group.stacked(lambda m: [m.over_sets(each["crowding"][fact], group) for each in m.evaluation_facts])
