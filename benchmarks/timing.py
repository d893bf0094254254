"""Interleaved timing, so that a noisy machine slows every contender alike."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence

ROUNDS = 5

Timed = Callable[[], float]
"""Does its work once, and gives the seconds that count."""


def timed(work: Callable[[], object]) -> Timed:
    def seconds() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return seconds


def interleaved(contenders: Mapping[str, Timed], *, warm_up: bool = True) -> dict[str, list[float]]:
    rounds = [{name: contender() for name, contender in contenders.items()} for _ in range(warm_up + ROUNDS)]
    return {name: [each[name] for each in rounds[warm_up:]] for name in contenders}


def ratio(numerators: Sequence[float], denominators: Sequence[float]) -> str:
    """The median of the rounds' ratios, with their range."""
    ratios = [above / below for above, below in zip(numerators, denominators, strict=True)]
    return f"{statistics.median(ratios):.3g} ({min(ratios):.3g} to {max(ratios):.3g})"


def rate(images: int, seconds: Sequence[float]) -> str:
    return f"{images / statistics.median(seconds):,.0f} images/s"


def command(*arguments: object) -> tuple[float, float]:
    """Run tood-bench in a process of its own. Gives the seconds, and the peak memory in GB."""
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen([sys.executable, "-m", "tood_bench", *map(str, arguments)], stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"tood-bench {' '.join(map(str, arguments))} failed.")
    return time.perf_counter() - start, usage.ru_maxrss / 1e6
