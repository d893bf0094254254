"""Draws a report's figures, on several cores where that is safe. They take nearly all of its time."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor

from tood_bench.report.blocks import Figure
from tood_bench.report.formats.drawing import Picture, draw

MOST_WORKERS = 8
FEWEST_FIGURES_A_WORKER = 4

_inherited: list[Figure] = []


def draw_all(figures: Sequence[Figure]) -> list[Picture]:
    # Drawing sets off many full collections, each of which would walk through every loaded result.
    gc.freeze()
    try:
        workers = min(_usable_cores(), MOST_WORKERS, len(figures) // FEWEST_FIGURES_A_WORKER)
        if workers < 2:
            return [draw(figure) for figure in figures]
        with ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker, (figures,)) as pool:
            return list(pool.map(_draw_inherited, range(len(figures))))
    finally:
        gc.unfreeze()


def _usable_cores() -> int:
    """Figures hold closures, so only a fork can hand them over, and a fork is safe only on Linux with one thread."""
    if sys.platform != "linux" or threading.active_count() > 1 or multiprocessing.current_process().daemon:
        return 1
    return len(os.sched_getaffinity(0))


def _start_worker(figures: Sequence[Figure]) -> None:
    _inherited.extend(figures)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _draw_inherited(position: int) -> Picture:
    return draw(_inherited[position])
