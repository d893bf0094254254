"""A regression grid's figures."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tood_bench.report import names
from tood_bench.report.blocks import Figure, Panel
from tood_bench.report.marks import BLACK, BLUE, GREY, SKY, VERMILION, look, mean_line
from tood_bench.report.regression.grid import RegressionGrid, facts_of
from tood_bench.report.seed_groups import figure_notes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def risk_coverage(grid: RegressionGrid) -> Figure:
    def draw(axes: Axes) -> None:
        for position, method in enumerate(grid.methods):
            by_seed = np.array([facts_of(result)["curve"] for result in method.runs.results])
            coverage = 100 * np.arange(1, by_seed.shape[1] + 1) / by_seed.shape[1]
            mean_line(axes, by_seed, coverage, band=False, **look(position, method.label))
        axes.set_xlim(0, 100)
        axes.set_ylim(bottom=0)

    return Figure(
        name="risk_coverage",
        title=f"{grid.title}: risk and coverage on ID",
        reading=(
            "The mean squared error of the test rows that a method is surest of, averaged over seeds. "
            "A curve that rises catches its own errors. A flat one does no better than rejecting at random."
        ),
        panels=[Panel("", draw)],
        x="Coverage (%)",
        y="Risk (MSE)" if grid.is_synthetic else "Risk (standardised MSE)",
        notes=[*figure_notes((method.label, "", method.runs) for method in grid.methods), *grid.warnings],
        panel_height=1.7,
    )


def fit(grid: RegressionGrid) -> Figure:
    """Of the lowest seed that most methods share, so that none is picked by its looks."""
    seeds = [seed for method in grid.methods for seed in method.runs.seeds]
    seed = max(sorted(set(seeds)), key=seeds.count)
    fits = [
        (method.label, facts_of(result))
        for method in grid.methods
        for result in method.runs.results
        if result.run.seed == seed and "fit" in facts_of(result)
    ]
    return Figure(
        name="fit",
        title=f"{grid.title}: the fit and its uncertainty",
        reading=(
            "Each method's prediction, within two of its own sds and within the conformal interval. "
            "A useful uncertainty widens in the shaded ranges, where the OOD rows lie."
        ),
        panels=[Panel(label, partial(_draw_fit, facts)) for label, facts in fits],
        x=grid.settings.get("dataset.features", ["x"])[0],
        y="y" if grid.is_synthetic else f"{grid.settings.get('dataset.target', 'y')} (standardised)",
        notes=[f"From {names.seeds_phrase([seed])}.", *grid.warnings],
        panel_height=0.95,
    )


def _draw_fit(facts: dict[str, Any], axes: Axes) -> None:
    drawn = facts["fit"]
    x, mean = drawn["x"], np.array(drawn["mean"])

    def band(part: str, **style: Any) -> None:
        axes.fill_between(x, mean - 2 * np.array(drawn[part]), mean + 2 * np.array(drawn[part]), linewidth=0, **style)

    for low, high in drawn["ood_ranges"]:
        axes.axvspan(low, high, color=GREY, alpha=0.15, linewidth=0, label="OOD range")
    band("uncertainty", color=SKY, alpha=0.45, label="± 2 sd")
    if "epistemic_sd" in drawn:
        band("epistemic_sd", color=BLUE, alpha=0.5, label="± 2 epistemic sd")
    for part, colour, label in (("train", BLACK, "Training rows"), ("ood", VERMILION, "OOD rows")):
        axes.plot(drawn[part]["x"], drawn[part]["y"], "o", color=colour, markersize=1.2, label=label)
    axes.plot(x, mean, color=BLUE, linewidth=0.9, label="Prediction")
    reach = facts["metrics"]["conformal_width90_id"] / 2
    for side in (-reach, reach):
        axes.plot(x, mean + side, color=BLUE, linestyle=":", linewidth=0.6, label="90% conformal interval")
    # Set by the rows, which all panels share, so that one wild extrapolation does not flatten every panel.
    targets = [*drawn["train"]["y"], *drawn["ood"]["y"]]
    margin = 0.4 * np.ptp(targets)
    axes.set(xlim=(x[0], x[-1]), ylim=(min(targets) - margin, max(targets) + margin))
