"""Interleaved timing, so that a noisy machine slows every contender alike."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

Timed = Callable[[], float]
"""Does its work once, and gives the seconds that count."""


class Row(NamedTuple):
    feature: str
    interface: str
    input: str
    ours: str
    peer: str = ""
    ratio: str = ""


@dataclass(frozen=True)
class Bench:
    scratch: Path
    device: str
    rounds: int
    is_smoke: bool

    def sizes[Size](self, smoke: Size, *real: Size) -> Sequence[Size]:
        return [smoke] if self.is_smoke else real

    def interleaved(self, contenders: Mapping[str, Timed]) -> dict[str, list[float]]:
        """After a round that warms up."""
        skipped = 0 if self.is_smoke else 1
        rounds = [{name: contender() for name, contender in contenders.items()} for _ in range(skipped + self.rounds)]
        return {name: [each[name] for each in rounds[skipped:]] for name in contenders}


def timed(work: Callable[[], object]) -> Timed:
    def seconds() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return seconds


def ratio(numerators: Sequence[float], denominators: Sequence[float]) -> str:
    """The median of the rounds' ratios, with their range."""
    ratios = [above / below for above, below in zip(numerators, denominators, strict=True)]
    spread = f" ({min(ratios):.3g} to {max(ratios):.3g})" if len(ratios) > 1 else ""
    return f"{statistics.median(ratios):.3g}{spread}"


def rate(images: int, seconds: Sequence[float]) -> str:
    return f"{images / statistics.median(seconds):,.0f} images/s"


def duration(*seconds: float) -> str:
    return " / ".join(f"{each:.2g}" if each < 10 else f"{each:.0f}" for each in seconds) + " s"


def command(*arguments: object) -> float:
    """The seconds of tood-bench in a process of its own."""
    call = [sys.executable, "-m", "tood_bench", *map(str, arguments)]
    return timed(lambda: subprocess.run(call, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True))()
