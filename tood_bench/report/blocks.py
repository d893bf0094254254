"""What a report is made of. Blocks hold plain text and numbers; `formats` escapes and draws them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Better = Literal["higher", "lower"]

NOT_COMPARABLE = "Not comparable with the paper"
"""The opening of the notes that give a reason why. A printed table joins those that mark the same numbers."""


@dataclass(frozen=True)
class Number:
    value: float
    sd: float | None = None
    interval: tuple[float, float] | None = None
    seeds: tuple[int, ...] = ()
    """A table states the seeds of its numbers, and marks any whose seeds are not the usual ones."""
    notes: tuple[str, ...] = ()
    """Sentences that follow the number wherever it is shown."""
    digits: int = 1
    signed: bool = False
    bold: bool = False

    @property
    def text(self) -> str:
        return self._written(self.value)

    @property
    def uncertainty(self) -> str:
        if self.interval is not None:
            return f"[{self._written(self.interval[0])}, {self._written(self.interval[1])}]"
        return "" if self.sd is None else f"± {self.sd:.{self.digits}f}"

    def _written(self, value: float) -> str:
        return f"{value:{'+' if self.signed else ''}z.{self.digits}f}"


Cell = str | Number | None


def usual_seeds(seeds: Iterable[tuple[int, ...]]) -> tuple[int, ...]:
    """The commonest set of seeds, and the larger of two that are as common."""
    counts = Counter(seeds)
    return max(counts, key=lambda each: (counts[each], len(each)), default=())


def best_in_bold(numbers: Sequence[Number | None], better: Better | None) -> list[Number | None]:
    """Numbers that print the same are bold together. Where all print the same, none is."""
    printed = {float(number.text) for number in numbers if number and not math.isnan(number.value)}
    if better is None or len(printed) < 2:
        return list(numbers)
    best = max(printed) if better == "higher" else min(printed)
    return [number and replace(number, bold=float(number.text) == best) for number in numbers]


@dataclass(frozen=True)
class Table:
    name: str
    """The stem of its files."""
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    """Neighbouring rows that start with the same text form a group."""
    notes: Sequence[str] = ()
    attachments: Mapping[str, str] = field(default_factory=dict)
    """Further files to write beside the usual ones: their text, by suffix."""


@dataclass(frozen=True)
class Panel:
    title: str
    draw: Callable[[Axes], object]
    """What it labels joins the figure's one legend."""


@dataclass(frozen=True)
class ColourScale:
    label: str
    low: float
    high: float
    colours: str = "viridis"


@dataclass(frozen=True)
class Figure:
    """A grid of panels, as wide as one column of a two-column paper."""

    name: str
    """The stem of its files."""
    title: str
    reading: str
    """One line on how to read it."""
    panels: Sequence[Panel]
    x: str
    y: str
    notes: Sequence[str] = ()
    """Printed in the figure itself, so that they travel with it."""
    columns: int = 1
    panel_height: float = 1.0
    """In inches."""
    left_margin: float = 0.5
    """In inches: the room for the y axis's labels."""
    same_y: bool = True
    scale: ColourScale | None = None


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Table | Figure]
    """Empty tables and figures are left out, as is a section that has nothing else."""

    @property
    def filled(self) -> list[Table | Figure]:
        return [block for block in self.blocks if (block.rows if isinstance(block, Table) else block.panels)]

    @property
    def tables(self) -> list[Table]:
        return [block for block in self.filled if isinstance(block, Table)]

    @property
    def figures(self) -> list[Figure]:
        return [block for block in self.filled if isinstance(block, Figure)]


@dataclass(frozen=True)
class Chapter:
    title: str
    subtitle: str
    folder: str
    """Where its files go, below `tables/` and `figures/`. Build it from `names.slug`."""
    sections: Sequence[Section]
