"""Draws a report's figures on several cores. They take nearly all of its time."""

import gc
from collections.abc import Sequence

from loky import ProcessPoolExecutor, cpu_count

from tood_bench.report.blocks import Figure
from tood_bench.report.formats.drawing import Picture, draw

MOST_WORKERS = 8
FEWEST_FIGURES_A_WORKER = 12
"""Fewer are drawn in the time that a worker takes to start."""


def draw_all(figures: Sequence[Figure]) -> list[Picture]:
    workers = max(1, min(cpu_count(), MOST_WORKERS, len(figures) // FEWEST_FIGURES_A_WORKER))
    if workers == 1:
        return _draw_each(figures)
    with ProcessPoolExecutor(workers - 1) as processes:
        # One share for each worker, since figures refer to the same results, which are then sent once.
        others = [processes.submit(_draw_each, figures[at::workers]) for at in range(1, workers)]
        shares = [_draw_each(figures[::workers]), *(each.result() for each in others)]
    return [shares[at % workers][at // workers] for at in range(len(figures))]


def _draw_each(figures: Sequence[Figure]) -> list[Picture]:
    gc.freeze()  # Drawing sets off many full collections, each of which would walk through every loaded result.
    try:
        return [draw(figure) for figure in figures]
    finally:
        gc.unfreeze()
