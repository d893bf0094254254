"""A CSV file as spreadsheets save it: finds its separator and its header, and gives its cells as text."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tood_bench.errors import UserError, some, suggestion
from tood_bench.regression.settings import MOST_ROWS

LARGEST_TABLE_BYTES = 20 * 2**20
MOST_COLUMNS = 500
MOST_LINES_TO_HEADER = 50
SEPARATORS = ",;\t|"

Line = tuple[int, list[str]]


def column_name(written: str) -> str:
    """The form in which names are compared: `Floor Area` is `floor_area`."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", written).strip()).casefold()


@dataclass(frozen=True)
class Sheet:
    separator: str
    names: list[str]
    """Empty for a column that has none."""
    lines: list[int]
    """Where each row is in the file."""
    rows: list[list[str]]

    def column(self, name: str) -> list[str]:
        if name not in self.names:
            raise UserError(f'It has no column "{name}". {suggestion(name, filter(None, self.names))}')
        if self.names.count(name) > 1:
            raise UserError(f'Two columns are named "{name}". Rename one.')
        position = self.names.index(name)
        return [row[position] for row in self.rows]


def read_sheet(path: Path, encoding: str, target: str) -> Sheet:
    """The header is the row that names the target, so that titles and notes above it do no harm."""
    text = _text(path, encoding)
    separator, header_line, header = _header(text, target)
    names = [column_name(cell) for cell in header]
    if len(names) > MOST_COLUMNS:
        raise UserError(f"It has {len(names):,} columns, and the limit is {MOST_COLUMNS}.")
    lines, rows = [], []
    for line, cells in _lines(text, separator, after=header_line):
        if len(cells) > len(names):
            advice = " In a file separated by commas, a number with a comma needs quotes." if separator == "," else ""
            raise UserError(f"Line {line} has {len(cells)} cells, but the header has {len(names)}.{advice}")
        if cells != header:  # Joined exports repeat it.
            lines.append(line)
            rows.append(cells + [""] * (len(names) - len(cells)))
        if len(rows) > MOST_ROWS:
            raise UserError(f"It has more than {MOST_ROWS:,} rows, which is the limit. Take a sample of them.")
    if not rows:
        raise UserError(f"It has no rows below the header on line {header_line}.")
    return Sheet(separator, names, lines, rows)


def _text(path: Path, encoding: str) -> str:
    if not path.is_file():
        raise UserError(f"There is no such file in {path.parent}.")
    if path.stat().st_size > LARGEST_TABLE_BYTES:
        raise UserError(f"It is too large for a table: the limit is {LARGEST_TABLE_BYTES // 2**20} MiB.")
    try:
        return path.read_text(encoding).removeprefix("\ufeff")
    except LookupError:
        raise UserError(f'"{encoding}" is not an encoding. Usual ones are utf-8, cp1252 and utf-16.') from None
    except UnicodeError:
        raise UserError(
            f'It is not {encoding} text. Save it as "CSV UTF-8", or set encoding, for example to cp1252 or utf-16.'
        ) from None


def _header(text: str, target: str) -> tuple[str, int, list[str]]:
    start = "".join(itertools.islice(io.StringIO(text), MOST_LINES_TO_HEADER))
    rows = [(separator, *line) for separator in SEPARATORS for line in _lines(start, separator, is_strict=False)]
    if not rows:
        raise UserError("It is empty.")

    def filled(row: tuple[str, int, list[str]]) -> int:
        return sum(map(bool, row[2]))

    # A title may name the target too, but has fewer cells.
    if naming := [row for row in rows if target in map(column_name, row[2])]:
        return max(naming, key=filled)
    worded = [row for row in rows if all(any(map(str.isalpha, cell)) for cell in row[2] if cell)]
    _, line, cells = max(worded or rows, key=filled)
    raise UserError(
        f'No column is named "{target}" in its first {MOST_LINES_TO_HEADER} lines. Line {line} has: '
        f"{some([cell[:60] for cell in cells if cell], limit=12)}. "
        "Cells must be separated by commas, semicolons, tabs or |."
    )


def _lines(text: str, separator: str, after: int = 0, *, is_strict: bool = True) -> Iterator[Line]:
    """The rows that hold anything, without their empty last cells."""
    source = itertools.islice(io.StringIO(text), after, None)
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=is_strict)
    line = after
    try:
        for written in reader:
            line, cells = after + reader.line_num, [cell.strip() for cell in written]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield line, cells
    except csv.Error as error:
        raise UserError(f"Line {line + 1} cannot be read ({error}). Look for a stray quotation mark.") from None
