"""The colours and lines that all figures share."""

from __future__ import annotations

from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tood_bench.outputs import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLACK, BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = COLOURS = (
    "#222222",
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
)
GREY = "#777777"
MARKERS = "os^Dv<>P"
MOST_MARKERS = 12
AFTER_TASK = "After learning task"


def look(position: int, label: str) -> dict[str, Any]:
    """The style of one series. Markers differ too, so that it survives printing in grey."""
    # matplotlib keeps labels that start with an underscore out of the legend.
    shown = f" {label}" if label.startswith("_") else label
    return {"color": COLOURS[position % len(COLOURS)], "marker": MARKERS[position % len(MARKERS)], "label": shown}


def mean_line(axes: Axes, by_seed: Floats, x: ArrayLike | None = None, *, band: bool = True, **style: Any) -> None:
    """The mean over seeds of seeds × points, in a band of one sd. With no `x`, the points are tasks."""
    if x is None:
        x = np.arange(by_seed.shape[1])
        whole_ticks(axes)
    mean = by_seed.mean(axis=0)
    # Sparse markers are staggered, so that a line that lies under another still shows.
    step = 1 if len(mean) <= MOST_MARKERS else len(mean) // 5
    axes.plot(x, mean, markevery=(len(axes.lines) * (step // 4 + 1) % step, step), **style)
    if band and len(by_seed) > 1:
        sd = by_seed.std(axis=0, ddof=1)
        axes.fill_between(x, mean - sd, mean + sd, color=style["color"], alpha=0.15, linewidth=0)


def reference_line(axes: Axes, y: float, label: str | None = None) -> None:
    axes.axhline(y, color=GREY, linestyle=":", linewidth=0.9, zorder=1, label=label)


def whole_ticks(axes: Axes) -> None:
    axes.locator_params("x", integer=True, min_n_ticks=1)


def task_ticks(tasks: int, most: int) -> range:
    """Round task numbers, for an axis that has other ticks too."""
    steps = (round_number * 10**power for power in count() for round_number in (1, 2, 5))
    return range(0, tasks, next(step for step in steps if tasks <= most * step))
