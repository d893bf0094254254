"""What happens in feature space, which no calibration of scores can mend."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from tood_bench import metrics
from tood_bench.outputs import Floats
from tood_bench.report.blocks import Figure, Panel
from tood_bench.report.figures.marks import (
    AFTER_TASK,
    GREY,
    MOST_MARKERS,
    learner_look,
    look,
    mean_line,
    reference_line,
)
from tood_bench.report.pools import Pool, figure_notes
from tood_bench.report.study import Study
from tood_bench.scoring.summary import GROUPS, Measurements

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def cka(study: Study) -> Figure:
    """OOD forgetting is that of the first calibrator, which is Energy wherever the suite has it."""
    column, label = next(iter(study.columns.items()))
    pools = {row: row.pools[column] for row in study.rows if column in row.pools and row.pools[column].has("cka")}
    is_numbered = len(pools) * (study.tasks - 1) <= MOST_MARKERS

    def draw(forgetting: Callable[[Measurements], Floats], axes: "Axes") -> None:
        for row, pool in pools.items():
            similarity = pool.stacked(lambda measured: measured.evaluation_facts[-1]["cka"][:-1]).mean(axis=0)
            style = {"markersize": 4 if study.tasks <= MOST_MARKERS else 2.2, **learner_look(study, row)}
            forgotten = pool.stacked(forgetting).mean(axis=0)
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
        title=f"{study.title}: representation change",
        reading="One point for each task but the last. Further left, its features changed more; higher, it was "
        "forgotten more. A high point on the right was forgotten although its features held.",
        panels=panels if pools and study.tasks > 1 else [],
        x="CKA of a task's first and final features",
        y="Forgetting (points)",
        notes=figure_notes((row.label, label, pool) for row, pool in pools.items()),
        panel_height=1.3,
        same_y=False,
    )


def crowding(study: Study) -> Figure:
    def draw(pool: Pool, axes: "Axes") -> None:
        known = pool.stacked(lambda measured: [each["crowding"]["id_distance"] for each in measured.evaluation_facts])
        mean_line(axes, known, **look(0, "ID"))
        for position, group in enumerate(GROUPS, start=1):
            if group in pool.first.measurements.groups.values():
                mean_line(axes, _over_sets(pool, "ood_distance", group), **look(position, f"{group.title()}-OOD"))

    reading = (
        "The mean distance from a unit-length feature to the nearest class mean. "
        "Where the gap between the ID line and an OOD line closes, new classes are filling the space between them."
    )
    y = "Distance to the nearest mean"
    return _by_learner(study, draw, "crowding", "manifold crowding", reading=reading, y=y)


def feature_analogue(study: Study) -> Figure:
    def draw(pool: Pool, axes: "Axes") -> None:
        mean_line(axes, _over_sets(pool, "auroc"), **look(0, "Distance"))
        mean_line(axes, _over_sets(pool, "calibrated_auroc"), **look(2, "Calibrated by task"))

    reading = (
        "Detection by the distance to the nearest class mean, as it is and with each task's median and MAD aligned. "
        "Where both lines fall together, calibration does not undo the crowding."
    )
    return _by_learner(study, draw, "feature_analogue", "calibration in feature space", reading=reading, y="AUROC (%)")


def _by_learner(study: Study, draw: Callable[[Pool, "Axes"], None], name: str, title: str, **rest: Any) -> Figure:
    pools = {row.label: pool for row in study.rows if (pool := study.representative(row)).has("crowding")}
    panels = [Panel(label, partial(draw, pool)) for label, pool in pools.items()]
    notes = [*figure_notes((label, "", pool) for label, pool in pools.items()), *study.base_note]
    return Figure(name, f"{study.title}: {title}", panels=panels, x=AFTER_TASK, notes=notes, columns=2, **rest)


def _over_sets(pool: Pool, fact: str, group: str | None = None) -> Floats:
    return pool.stacked(lambda m: [m.over_sets(each["crowding"][fact], group) for each in m.evaluation_facts])
