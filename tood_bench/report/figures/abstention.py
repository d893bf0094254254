"""What a model that may abstain gets from each score."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tood_bench.outputs import Floats
from tood_bench.report.blocks import Figure, Panel
from tood_bench.report.conformal import GUARANTEE, why_no_guarantee
from tood_bench.report.figures.layouts import by_learner
from tood_bench.report.figures.marks import AFTER_TASK, learner_look, mean_line, reference_line, task_ticks
from tood_bench.report.pools import Pool, figure_notes
from tood_bench.report.study import Study
from tood_bench.scoring.summary import Measurements

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RISK_AXES = {"x": "Coverage (%)", "y": "Risk (%)", "same_y": False}


def acceptance(study: Study) -> Figure:
    def line(axes: "Axes", pool: Pool, style: dict[str, Any]) -> None:
        if not axes.lines:
            reference_line(axes, 95)
        accepted = pool.stacked(lambda measured: measured.score_facts[-1]["acceptance"]["tasks"])
        mean_line(axes, accepted, range(study.tasks), **style)
        ood = pool.number_of(lambda result: result.summary["final_accepted_ood"]).value
        apart = study.tasks * 1.1
        aside = study.tasks * 0.015 * (len(axes.lines) // 2 - 2)  # So that equal values do not hide each other.
        axes.plot([apart + aside], [ood], color=style["color"], marker=style["marker"], markersize=4)
        ticks = [
            tick for tick in task_ticks(study.tasks, most=5 if study.tasks <= 10 else 3) if tick < 0.85 * study.tasks
        ]
        axes.set(xticks=[*ticks, apart], xticklabels=[*ticks, "OOD"])

    reading = (
        "The share of each task's test images, and of OOD, that passes a threshold set at the last checkpoint to "
        "accept 95% (dotted) of the calibration memory. A line that dips on the left turns old tasks away."
    )
    return by_learner(
        study, line, "acceptance", "what a threshold accepts", reading=reading, x="Task", y="Accepted (%)"
    )


def risk_coverage(study: Study) -> Figure:
    def line(axes: "Axes", pool: Pool, style: dict[str, Any]) -> None:
        _draw_risks(axes, pool.stacked(lambda measured: measured.score_facts[-1]["selective"]["curve"]), style)

    reading = (
        "The error rate among the test images with the highest scores, at the last checkpoint. "
        "The lower a curve, the better that score catches the model's own mistakes."
    )
    return by_learner(study, line, "risk_coverage", "risk and coverage on ID", reading=reading, **RISK_AXES)


def risk_coverage_with_ood(study: Study) -> Figure:
    def curve(measured: Measurements) -> Floats:
        by_set = measured.score_facts[-1]["selective_with_ood"]
        return measured.over_sets({name: np.array(each["curve"]) for name, each in by_set.items()})

    def line(axes: "Axes", pool: Pool, style: dict[str, Any]) -> None:
        _draw_risks(axes, pool.stacked(curve), style)

    reading = (
        "The error rate among the highest scores when an OOD set joins the test images and each of its images is an "
        "error, averaged over the sets. Lower is better."
    )
    return by_learner(study, line, "risk_coverage_ood", "risk and coverage with OOD", reading=reading, **RISK_AXES)


def aurc_over_stream(study: Study) -> Figure:
    def line(axes: "Axes", pool: Pool, style: dict[str, Any]) -> None:
        mean_line(axes, pool.stacked(lambda m: [facts["selective"]["aurc"] for facts in m.score_facts]), **style)

    reading = (
        "The area under each checkpoint's risk-coverage curve, on ID. Lower is better. "
        "A learner's lines share its errors, so the gaps between them are the scores' own doing."
    )
    axes = {"x": AFTER_TASK, "y": "AURC (%)", "same_y": False}
    return by_learner(study, line, "aurc", "AURC over the stream", reading=reading, **axes)


def conformal(study: Study) -> Figure:
    pools = {row: pool for row in study.rows if (pool := study.representative(row)).has("conformal")}

    def draw(fact: str, axes: "Axes") -> None:
        for row, pool in pools.items():
            by_seed = pool.stacked(lambda measured: measured.evaluation_facts[-1]["conformal"][fact])
            mean_line(axes, by_seed, band=False, **learner_look(study, row))
        if fact == "coverage":
            reference_line(axes, 90)

    panels = [Panel("Coverage (%)", partial(draw, "coverage")), Panel("Classes in a set", partial(draw, "size"))]
    unguaranteed = [row.label for row, pool in pools.items() if why_no_guarantee(pool)]
    whom = "here" if len(unguaranteed) == len(pools) else f"for {', '.join(unguaranteed)}"
    warning = (
        [f"No guarantee {whom}: it takes a random, held-out memory that is not augmented."] if unguaranteed else []
    )
    return Figure(
        name="conformal",
        title=f"{study.title}: 90% conformal sets",
        reading=f"How often a task's set holds the true class at the last checkpoint, and how large it is. {GUARANTEE}",
        panels=panels if pools else [],
        x="Task",
        y="",
        notes=[*warning, *figure_notes((row.label, "", pool) for row, pool in pools.items()), *study.base_note],
        panel_height=1.2,
        same_y=False,
    )


def _draw_risks(axes: "Axes", by_seed: Floats, style: dict[str, Any]) -> None:
    points = by_seed.shape[1]
    mean_line(axes, by_seed, 100 * np.arange(1, points + 1) / points, **style)
