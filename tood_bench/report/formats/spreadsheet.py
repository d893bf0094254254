"""CSV in which numbers stay numbers, and no text can run as a spreadsheet's formula."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from typing import TextIO

from tood_bench.report.blocks import Cell, Number, Table
from tood_bench.report.names import one_line

PARTS: dict[str, Callable[[Number], float | None]] = {
    "sd": lambda number: number.sd,
    "95% low": lambda number: number.interval[0] if number.interval else None,
    "95% high": lambda number: number.interval[1] if number.interval else None,
    "seeds": lambda number: len(number.seeds) or None,
}


def write_rows(rows: Iterable[Sequence[object]], file: TextIO) -> None:
    csv.writer(file, lineterminator="\n").writerows([_field(value) for value in row] for row in rows)


def as_csv(table: Table) -> str:
    """A number's sd, interval and count of seeds get columns of their own, as do the notes on each row.

    CSV has no place for a caption, so it goes into the first row's last field: it names conventions and gives credit.
    """
    columns: list[list[object]] = []
    for title, cells in zip(table.header, zip(*table.rows, strict=True), strict=True):
        columns.append([title, *(_rounded(cell.value) if isinstance(cell, Number) else cell for cell in cells)])
        for name, part in PARTS.items():
            values = [_rounded(part(cell)) if isinstance(cell, Number) else None for cell in cells]
            if any(value is not None for value in values):
                columns.append([f"{title} {name}", *values])
    columns.append(["Notes", *(_notes(table.header, row) for row in table.rows)])
    columns.append(["Caption", " ".join([f"{table.title}.", *table.notes]), *[""] * (len(table.rows) - 1)])
    file = io.StringIO()
    write_rows(zip(*columns, strict=True), file)
    return file.getvalue()


def _notes(header: Sequence[str], row: Sequence[Cell]) -> str:
    numbers = [(title, cell) for title, cell in zip(header, row, strict=True) if isinstance(cell, Number)]
    notes = []
    for note in dict.fromkeys(note for _, number in numbers for note in number.notes):
        titles = [title for title, number in numbers if note in number.notes]
        notes.append(note if len(titles) == len(numbers) else f"({', '.join(titles)}) {note}")
    return " ".join(notes)


def _rounded(value: float | None) -> float | None:
    """To more digits than any result can bear, but to few enough that machines agree."""
    return None if value is None else round(value, 6) + 0


def _field(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    text = one_line(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
