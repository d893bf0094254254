"""Gains over the baseline, and how the headline answers to each setting of an ablation."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from tood_bench.report import names
from tood_bench.report.blocks import Figure, Panel
from tood_bench.report.continual.columns import Column, held_settings, own_score_note, sweep, varied_keys
from tood_bench.report.continual.figures.layouts import MOST_LINES, learner_look
from tood_bench.report.continual.grid import BASELINE, ContinualGrid, Row
from tood_bench.report.continual.ranking import featured, ranked
from tood_bench.report.marks import GREY, look, reference_line
from tood_bench.report.seed_groups import HEADLINE, figure_notes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LOOSE_VARIANTS = 24
LABEL_LETTERS = 28
FULL = 0.9
"""A memory with this share of its setting has lost images only to the rounding of quotas."""


def gains(grid: ContinualGrid) -> Figure:
    return _gains(
        grid, "gains", f"gain over {grid.baseline_title}", {column: grid.columns[column] for column in ranked(grid)}
    )


def sweeps(grid: ContinualGrid) -> list[Figure]:
    """A figure for each setting that varies alone, and one for the variants that change several at once."""
    figures, shown = [], set(grid.columns)
    for key in varied_keys(grid.every_column):
        lines = {base: sweep(key, base, grid.every_column) for base in grid.columns if base.calibrator != BASELINE}
        bases = featured(grid, MOST_LINES - 1, among=[base for base, line in lines.items() if line])
        if bases:
            figures.append(_sweep(grid, key, {base: lines[base] for base in bases}))
        shown.update(column for base in bases for column in lines[base])
    loose = [column for column in grid.every_column if column not in shown and column.calibrator != BASELINE]
    if len(loose) <= MOST_LOOSE_VARIANTS:
        labels = {column: names.qualified(column.title, names.written(grid.changes(column))) for column in loose}
        figures.append(_gains(grid, "variants", "variants that lie on no sweep", labels))
    return figures


def _gains(grid: ContinualGrid, name: str, title: str, labels: Mapping[Column, str]) -> Figure:
    columns = [column for column in labels if any(grid.gain(row, column) for row in grid.rows)]
    ticks = [textwrap.fill(names.one_line(labels[column]), LABEL_LETTERS) for column in columns]

    def draw(axes: Axes) -> None:
        axes.axvline(0, color=GREY, linewidth=0.8)
        for position, row in enumerate(grid.rows):
            found = {place: gain for place, column in enumerate(columns) if (gain := grid.gain(row, column))}
            y = np.array(list(found)) + 0.75 * ((position + 0.5) / len(grid.rows) - 0.5)
            style = learner_look(grid, row)
            if found:
                ends = np.array([gain.interval or (np.nan, np.nan) for gain in found.values()])
                axes.hlines(y, *ends.T, color=style["color"], linewidth=0.8)
                axes.plot([gain.value for gain in found.values()], y, linestyle="", markersize=3.5, **style)
        for place in range(1, len(columns), 2):
            axes.axhspan(place - 0.5, place + 0.5, color="#ececec", linewidth=0, zorder=0)
        axes.set_yticks(range(len(columns)), ticks, linespacing=1.0)
        axes.set_ylim(len(columns) - 0.5, -0.5)

    lines = [tick.splitlines() or [""] for tick in ticks] or [[""]]
    height = len(columns) * max(0.05 * len(grid.rows) + 0.06, 0.12 * max(map(len, lines)) + 0.02)
    seed_groups = [
        (row.label, labels[c], grid.paired(row, c)) for row in grid.rows for c in columns if grid.gain(row, c)
    ]
    return Figure(
        name=name,
        title=f"{grid.title}: {title}",
        reading=f"The paired gain over {grid.baseline_title}, with its 95% interval over seeds. "
        "A bar that crosses 0 may be noise, and a point with no bar rests on one seed.",
        panels=[Panel("", draw)] if columns else [],
        x="Gain in AUROC (points)",
        y="",
        notes=[*figure_notes(seed_groups), *grid.column_notes(columns)],
        panel_height=max(height, 1.0),
        left_margin=0.2 + 0.052 * max(len(line) for tick in lines for line in tick),
    )


def _sweep(grid: ContinualGrid, key: str, lines: Mapping[Column, list[Column]]) -> Figure:
    values = [column.settings[key] for line in lines.values() for column in line]
    is_numeric = all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)
    steps = sorted({names.value_text(value) for value in values}, key=float if is_numeric else names.natural)
    colours = {base: position for position, base in enumerate(featured(grid, MOST_LINES))}
    if not lines.keys() <= colours.keys():
        colours = {base: position for position, base in enumerate(lines, start=1)}

    def draw(row: Row, axes: Axes) -> None:
        if (baseline := grid.baseline(row)) and (level := baseline.number(HEADLINE)):
            reference_line(axes, level.value, grid.baseline_title)
        for order, (base, line) in enumerate(lines.items()):
            numbers = {
                names.value_text(c.settings[key]): row.seed_groups[c].number(HEADLINE)
                for c in line
                if c in row.seed_groups
            }
            points = [(x, n.value, n.sd or np.nan) for x, step in enumerate(steps) if (n := numbers.get(step))]
            if points:
                x, mean, sd = np.array(points).T
                x += 0.08 * (order - (len(lines) - 1) / 2)
                style = look(colours[base], base.title)
                axes.plot(x, mean, linestyle="-" if is_numeric else "", markersize=4, **style)
                axes.vlines(x, mean - sd, mean + sd, color=style["color"], linewidth=0.8)
        labels = [_shortened(names.one_line(step), max(52 // len(steps), 4)) for step in steps]
        axes.set(xticks=range(len(steps)), xticklabels=steps if is_numeric else labels, xlim=(-0.4, len(steps) - 0.6))

    columns = [column for line in lines.values() for column in line]
    seed_groups = [
        (row.label, names.written({key: column.settings[key]}), row.seed_groups[column])
        for row in grid.rows
        for column in columns
        if column in row.seed_groups
    ]
    others = [other for other in varied_keys(grid.every_column) if other != key]
    held = held_settings([line[0] for line in lines.values()], others)
    short = {
        f"{label} has only {seed_group.memory_images:,} images in its memory at {setting}.": None
        for label, setting, seed_group in seed_groups
        if key.startswith("calibration.")
        and seed_group.memory_images < FULL * seed_group.first.settings.get("calibration.memory", 0)
    }
    return Figure(
        name="sweep-" + "-".join(map(names.slug, key.split("."))),
        title=f"{grid.title}: sweep of {key}",
        reading="Average incremental AUROC as this one setting changes, with bars of one sd over seeds. "
        f"The values are evenly spaced, and the dotted line is {grid.baseline_title}.",
        panels=[Panel(row.label, partial(draw, row)) for row in grid.rows if row.seed_groups.keys() & columns],
        x=key,
        y="AUROC (%)",
        notes=[*([f"Held at {held}."] if held else []), *short, *figure_notes(seed_groups), *own_score_note(columns)],
        same_y=False,
    )


def _shortened(text: str, letters: int) -> str:
    return text if len(text) <= letters else f"{text[: letters - 1]}…"
