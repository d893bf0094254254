"""How things are printed. Names from a suite are never read as markup."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table

UNWRAPPED = 250


def console(*, stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = UNWRAPPED
    return made


def say(message: str) -> None:
    console(stderr=True).print(message, soft_wrap=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[str] = ()) -> None:
    table = Table(box=None, pad_edge=False)
    for name in header:
        table.add_column(name, justify="right" if name in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    console().print(table)


def print_lines(header: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[str] = ()) -> None:
    """For lists of runs. A table would fold ids and reasons over several lines, and takes seconds for a thousand."""
    lines = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    pads = [str.rjust if name in right else str.ljust for name in header]
    for line in lines:
        print("  ".join(pad(cell, width) for pad, cell, width in zip(pads, line, widths, strict=True)).rstrip())


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
