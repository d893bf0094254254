"""Where each task's scores lie against the OOD scores: the confidence gap, before and after calibration."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tood_bench.outputs import Floats
from tood_bench.report.blocks import ColourScale, Figure, Panel
from tood_bench.report.continual.figures.layouts import notes_on, panel_columns
from tood_bench.report.continual.grid import BASELINE, ContinualGrid, Row
from tood_bench.report.marks import AFTER_TASK, BLACK, BLUE, GREY, MOST_MARKERS, mean_line, task_ticks
from tood_bench.report.seed_groups import SeedGroup, figure_notes
from tood_bench.scoring.facts import Histograms, Spreads
from tood_bench.scoring.summary import GROUPS, Measurements, triangle

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TASK_COLOURS = "viridis"
PANEL_HEIGHT = 0.8


@dataclass(frozen=True)
class _Score:
    title: str
    seed_group: SeedGroup
    is_energy: bool
    """Energy is kept with every evaluation, so it can be shown even where the suite does not list it."""

    def spreads(self, measured: Measurements) -> list[Spreads]:
        if self.is_energy:
            return [facts["energy"] for facts in measured.evaluation_facts]
        return [facts["spreads"] for facts in measured.score_facts]

    def histograms(self, measured: Measurements) -> Histograms:
        if self.is_energy:
            return measured.evaluation_facts[-1]["energy_histograms"]
        return measured.score_facts[-1]["histograms"]


def first_task_drift(grid: ContinualGrid, row: Row) -> Figure:
    reading = (
        "Task 0's test scores and the OOD scores, as mean ± sd over images, averaged over seeds. "
        "Where the blue band sinks into the grey one, the first task is taken for outliers."
    )
    title = f"{row.label} on {grid.title}: drift of task 0"
    return _drift(grid, row, _draw_first_task, name=f"drift-{row.slug}", title=title, reading=reading)


def every_task_drift(grid: ContinualGrid, row: Row) -> Figure:
    reading = (
        "Each task's mean score from the checkpoint at which it was learned. "
        "Lines that fan out are the confidence gap; calibration should gather them above the dashed OOD mean."
    )
    title = f"{row.label} on {grid.title}: drift of every task"
    scale = ColourScale("Task", 0, max(grid.tasks - 1, 1), TASK_COLOURS)
    name = f"drift_all-{row.slug}"
    return _drift(grid, row, _draw_every_task, name=name, title=title, reading=reading, scale=scale)


def distributions(grid: ContinualGrid, row: Row) -> Figure:
    """Of one seed, since each has bins of its own."""
    scores = _scores(grid, row)
    seed = min(set.intersection(*(set(score.seed_group.seeds) for score in scores)) or scores[0].seed_group.seeds)
    shown = [
        (score, result)
        for score in scores
        for result in [each for each in score.seed_group.results if each.run.seed == seed][:1]
    ]
    seed_groups = [(row.label, score.title, SeedGroup([result])) for score, result in shown]
    return Figure(
        name=f"distributions-{row.slug}",
        title=f"{row.label} on {grid.title}: final scores",
        reading="Each task's scores, with a dot at the median. The grey band holds the middle half of the OOD scores: "
        "a task is detected as known to the extent that it lies above it.",
        panels=[Panel(score.title, partial(_draw_violins, score, result.measurements)) for score, result in shown],
        x="Task",
        y="Score",
        notes=[*figure_notes(seed_groups), *grid.column_notes(panel_columns(grid, row))],
        panel_height=PANEL_HEIGHT,
        same_y=False,
    )


def _scores(grid: ContinualGrid, row: Row) -> list[_Score]:
    columns = panel_columns(grid, row)
    scores = [_Score(grid.columns[column], row.seed_groups[column], is_energy=False) for column in columns]
    if any(column.calibrator == BASELINE for column in columns):
        return scores
    return [_Score("Energy", scores[0].seed_group, is_energy=True), *scores]


def _drift(grid: ContinualGrid, row: Row, draw: Callable[[_Score, Axes], None], **rest: Any) -> Figure:
    panels = [Panel(score.title, partial(draw, score)) for score in _scores(grid, row)]
    notes = notes_on(grid, {row: panel_columns(grid, row)})
    return Figure(panels=panels, x=AFTER_TASK, y="Score", notes=notes, panel_height=PANEL_HEIGHT, same_y=False, **rest)


def _draw_first_task(score: _Score, axes: Axes) -> None:
    def first_task(measured: Measurements) -> list[tuple[float, float]]:
        return [(each["tasks"][0]["mean"], each["tasks"][0]["sd"]) for each in score.spreads(measured)]

    _draw_band(axes, score.seed_group.stacked(first_task), color=BLUE, marker="o", label="Task 0")
    _draw_ood_band(score, axes)


def _draw_every_task(score: _Score, axes: Axes) -> None:
    from matplotlib.collections import LineCollection

    def task_means(measured: Measurements) -> Floats:
        return triangle([[task["mean"] for task in each["tasks"]] for each in score.spreads(measured)])

    means = score.seed_group.stacked(task_means).mean(axis=0)
    tasks = np.arange(len(means))
    width, dot = (1.1, 12) if len(tasks) <= MOST_MARKERS else (0.4, 2)
    colours: dict[str, Any] = {"cmap": TASK_COLOURS, "clim": (0, max(tasks[-1], 1)), "zorder": 2}
    lines = [np.column_stack([tasks[task:], means[task:, task]]) for task in tasks]
    axes.add_collection(LineCollection(lines, array=tasks, linewidths=width, **colours))
    axes.scatter(tasks, means.diagonal(), dot, tasks, linewidths=dot / 40, edgecolors=BLACK, **colours)
    _draw_ood_band(score, axes)


def _draw_ood_band(score: _Score, axes: Axes) -> None:
    def mixture(measured: Measurements) -> Floats:
        """The mean and sd of all OOD sets together, weighted as in the headline."""
        moments = {
            name: np.array([[each["ood"][name][key] for key in ("mean", "sd")] for each in score.spreads(measured)]).T
            for name in measured.groups
        }
        mean = measured.over_sets({name: own_mean for name, (own_mean, _) in moments.items()})
        variance = measured.over_sets({name: sd**2 + (own - mean) ** 2 for name, (own, sd) in moments.items()})
        return np.column_stack([mean, np.sqrt(variance)])

    _draw_band(axes, score.seed_group.stacked(mixture), color=GREY, linestyle="--", label="OOD", zorder=3)


def _draw_band(axes: Axes, moments: Floats, **style: Any) -> None:
    """From seeds × checkpoints × (mean, sd)."""
    mean, sd = moments.mean(axis=0).T
    mean_line(axes, mean[None], **style)
    x = np.arange(len(mean)) if len(mean) > 1 else np.array([-0.5, 0.5])
    axes.fill_between(x, mean - sd, mean + sd, color=style["color"], alpha=0.22, linewidth=0)


def _draw_violins(score: _Score, measured: Measurements, axes: Axes) -> None:
    from matplotlib.collections import PolyCollection

    histograms = score.histograms(measured)
    edges, tasks = np.array(histograms["edges"]), len(histograms["tasks"])
    shares = {name: np.array(counts) / sum(counts) for name, counts in histograms["ood"].items()}
    groups = [group for group in GROUPS if group in measured.groups.values()]
    room = max(tasks / 7, 1)
    places = tasks - 0.5 + room * (np.arange(len(groups)) + 0.7)

    quartiles = np.interp([0.25, 0.75], np.append(0, np.cumsum(measured.over_sets(shares))), edges)
    axes.axhspan(*quartiles, color=GREY, alpha=0.22, linewidth=0, label="Middle half of OOD")
    known = [_violin(edges, np.array(counts, float), task, 0.45) for task, counts in enumerate(histograms["tasks"])]
    ood = [_violin(edges, measured.over_sets(shares, g), x, 0.45 * room) for g, x in zip(groups, places, strict=True)]
    axes.add_collection(PolyCollection(known + ood, facecolors=[BLUE] * tasks + [GREY] * len(ood), alpha=0.65))
    medians = [task["quantiles"][2] for task in score.spreads(measured)[-1]["tasks"]]
    axes.plot(medians, "o", color="black", markersize=2.5 if tasks <= MOST_MARKERS else 1.3, label="Median")

    ticks = task_ticks(tasks, most=10)
    axes.set_xticks([*ticks, *places], [*map(str, ticks), *map(str.title, groups)])


def _violin(edges: Floats, counts: Floats, x: float, reach: float) -> Floats:
    """The outline of a histogram, lightly smoothed and mirrored about x."""
    smooth = np.convolve(counts, [1, 2, 3, 2, 1], mode="same")
    half, centres = reach * smooth / smooth.max(), (edges[:-1] + edges[1:]) / 2
    return np.column_stack([np.concatenate([x - half, x + half[::-1]]), np.concatenate([centres, centres[::-1]])])
