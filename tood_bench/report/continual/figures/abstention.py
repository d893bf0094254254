"""What a model that may abstain gets from each score."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tood_bench.outputs import Floats
from tood_bench.report.blocks import Figure, Panel
from tood_bench.report.continual.conformal import GUARANTEE, why_no_guarantee
from tood_bench.report.continual.figures.layouts import by_learner, learner_look
from tood_bench.report.continual.grid import ContinualGrid
from tood_bench.report.marks import AFTER_TASK, mean_line, reference_line, task_ticks
from tood_bench.report.seed_groups import SeedGroup, figure_notes
from tood_bench.scoring.summary import Measurements

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RISK_AXES = {"x": "Coverage (%)", "y": "Risk (%)", "same_y": False}


def acceptance(grid: ContinualGrid) -> Figure:
    def line(axes: Axes, seed_group: SeedGroup, style: dict[str, Any]) -> None:
        if not axes.lines:
            reference_line(axes, 95)
        accepted = seed_group.stacked(lambda measured: measured.score_facts[-1]["acceptance"]["tasks"])
        mean_line(axes, accepted, range(grid.tasks), **style)
        ood = seed_group.number_of(lambda result: result.summary["final_accepted_ood"]).value
        apart = grid.tasks * 1.1
        aside = grid.tasks * 0.015 * (len(axes.lines) // 2 - 2)  # So that equal values do not hide each other.
        axes.plot([apart + aside], [ood], color=style["color"], marker=style["marker"], markersize=4)
        ticks = [tick for tick in task_ticks(grid.tasks, most=5 if grid.tasks <= 10 else 3) if tick < 0.85 * grid.tasks]
        axes.set(xticks=[*ticks, apart], xticklabels=[*ticks, "OOD"])

    reading = (
        "The share of each task's test images, and of OOD, that passes a threshold set at the last checkpoint to "
        "accept 95% (dotted) of the calibration memory. A line that dips on the left turns old tasks away."
    )
    return by_learner(grid, line, "acceptance", "what a threshold accepts", reading=reading, x="Task", y="Accepted (%)")


def risk_coverage(grid: ContinualGrid) -> Figure:
    def line(axes: Axes, seed_group: SeedGroup, style: dict[str, Any]) -> None:
        _draw_risks(axes, seed_group.stacked(lambda measured: measured.score_facts[-1]["selective"]["curve"]), style)

    reading = (
        "The error rate among the test images with the highest scores, at the last checkpoint. "
        "The lower a curve, the better that score catches the model's own mistakes."
    )
    return by_learner(grid, line, "risk_coverage", "risk and coverage on ID", reading=reading, **RISK_AXES)


def risk_coverage_with_ood(grid: ContinualGrid) -> Figure:
    def curve(measured: Measurements) -> Floats:
        by_set = measured.score_facts[-1]["selective_with_ood"]
        return measured.over_sets({name: np.array(each["curve"]) for name, each in by_set.items()})

    def line(axes: Axes, seed_group: SeedGroup, style: dict[str, Any]) -> None:
        _draw_risks(axes, seed_group.stacked(curve), style)

    reading = (
        "The error rate among the highest scores when an OOD set joins the test images and each of its images is an "
        "error, averaged over the sets. Lower is better."
    )
    return by_learner(grid, line, "risk_coverage_ood", "risk and coverage with OOD", reading=reading, **RISK_AXES)


def aurc_over_stream(grid: ContinualGrid) -> Figure:
    def line(axes: Axes, seed_group: SeedGroup, style: dict[str, Any]) -> None:
        mean_line(axes, seed_group.stacked(lambda m: [facts["selective"]["aurc"] for facts in m.score_facts]), **style)

    reading = (
        "The area under each checkpoint's risk-coverage curve, on ID. Lower is better. "
        "A learner's lines share its errors, so the gaps between them are the scores' own doing."
    )
    axes = {"x": AFTER_TASK, "y": "AURC (%)", "same_y": False}
    return by_learner(grid, line, "aurc", "AURC over the stream", reading=reading, **axes)


def conformal(grid: ContinualGrid) -> Figure:
    seed_groups = {row: seed_group for row in grid.rows if (seed_group := grid.representative(row)).has("conformal")}

    def draw(fact: str, axes: Axes) -> None:
        for row, seed_group in seed_groups.items():
            by_seed = seed_group.stacked(lambda measured: measured.evaluation_facts[-1]["conformal"][fact])
            mean_line(axes, by_seed, band=False, **learner_look(grid, row))
        if fact == "coverage":
            reference_line(axes, 90)

    panels = [Panel("Coverage (%)", partial(draw, "coverage")), Panel("Classes in a set", partial(draw, "size"))]
    unguaranteed = [row.label for row, seed_group in seed_groups.items() if why_no_guarantee(seed_group)]
    whom = "here" if len(unguaranteed) == len(seed_groups) else f"for {', '.join(unguaranteed)}"
    warning = (
        [f"No guarantee {whom}: it takes a random, held-out memory that is not augmented."] if unguaranteed else []
    )
    return Figure(
        name="conformal",
        title=f"{grid.title}: 90% conformal sets",
        reading=f"How often a task's set holds the true class at the last checkpoint, and how large it is. {GUARANTEE}",
        panels=panels if seed_groups else [],
        x="Task",
        y="",
        notes=[
            *warning,
            *figure_notes((row.label, "", seed_group) for row, seed_group in seed_groups.items()),
            *grid.base_note,
        ],
        panel_height=1.2,
        same_y=False,
    )


def _draw_risks(axes: Axes, by_seed: Floats, style: dict[str, Any]) -> None:
    points = by_seed.shape[1]
    mean_line(axes, by_seed, 100 * np.arange(1, points + 1) / points, **style)
