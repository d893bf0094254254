"""A table as spreadsheets and public data sets save it: its separator, its header and its cells as text."""

import csv
import io
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tood_bench.errors import UserError, some, suggestion
from tood_bench.regression.settings import MOST_ROWS

LARGEST_TABLE_BYTES = 20 * 2**20
MOST_COLUMNS = 500
MOST_LINES_TO_HEADER = 50
SEPARATORS = ",;\t| "

_NUMERAL = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_ARFF_NAME = re.compile(r"""(?im)^[ \t]*@attribute[ \t]+('[^'\n]*'|"[^"\n]*"|\S+)""")
_ARFF_DATA = re.compile(r"(?im)^[ \t]*@data[ \t]*$")

Line = tuple[int, list[str]]
Header = tuple[str, int, list[str]]
"""The separator, the line after which the rows start, and the columns' names."""


def column_name(written: str) -> str:
    """The form in which names are compared: `Floor Area` is `floor_area`."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", written).strip()).casefold()


@dataclass(frozen=True)
class Sheet:
    separator: str
    header: list[str]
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

    def heading(self, name: str) -> str:
        """A column's name as the file has it."""
        return self.header[self.names.index(name)]

    def take(self, rows: Sequence[int]) -> Sheet:
        return replace(self, lines=[self.lines[row] for row in rows], rows=[self.rows[row] for row in rows])


def read_sheet(path: Path, encoding: str, target: str, columns: Sequence[str]) -> Sheet:
    """The header is the row that names the target, so that titles and notes above it do no harm."""
    text = _text(path, encoding)
    separator, header_line, header = _arff_header(text) or (
        _given_header(text, columns) if columns else _header(text, target)
    )
    body = list(itertools.islice(_lines(text, separator, after=header_line), 2 * MOST_ROWS + 1))
    if not columns and _has_bare_row_numbers(body, header):
        header = ["", *header]
    names = [column_name(cell) for cell in header]
    if len(names) > MOST_COLUMNS:
        raise UserError(f"It has {len(names):,} columns, and the limit is {MOST_COLUMNS}.")
    lines, rows = [], []
    for line, cells in body:
        if len(cells) > len(names):
            advice = " In a file separated by commas, a number with a comma needs quotes." if separator == "," else ""
            raise UserError(f"Line {line} has {len(cells)} cells, but the header has {len(names)}.{advice}")
        if cells != header:  # Joined exports repeat it.
            lines.append(line)
            rows.append(cells + [""] * (len(names) - len(cells)))
        if len(rows) > MOST_ROWS or len(body) > 2 * MOST_ROWS:
            raise UserError(f"It has more than {MOST_ROWS:,} rows, which is the limit. Take a sample of them.")
    if not rows:
        raise UserError(f"It has no rows below the header on line {header_line}.")
    return Sheet(separator, header, names, lines, rows)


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


def _first_rows(text: str) -> list[Header]:
    """The first lines, split by each separator."""
    start = "".join(itertools.islice(io.StringIO(text), MOST_LINES_TO_HEADER))
    start = re.sub(r"(?m)^# +(?=[^\s,;|])", "", start)  # NumPy writes its header as a comment.
    rows = [(separator, *line) for separator in SEPARATORS for line in _lines(start, separator, is_strict=False)]
    if not rows:
        raise UserError("It is empty.")
    return rows


def _header(text: str, target: str) -> Header:
    rows = _first_rows(text)

    def filled(row: Header) -> int:
        return sum(map(bool, row[2]))

    naming = [row for row in rows if target in map(column_name, row[2]) and not _is_data(row[2])]
    # A title may name the target too, but has fewer cells. Split at spaces, it has any number but the rows' own.
    separated = [row for row in naming if row[0] != " "]
    spaced = [row for row in rows if row[0] == " "]
    ((width, _),) = Counter(len(row[2]) for row in spaced).most_common(1)
    if all(filled(row) < 2 for row in separated):
        for shortfall in (0, 1):
            if fitting := [row for row in naming if row[0] == " " and 1 < len(row[2]) == width - shortfall]:
                return fitting[-1]
    if separated:
        return max(separated, key=filled)
    rows = [row for row in rows if row[0] != " " and filled(row) > 1] or spaced
    widest = max(map(filled, rows))
    worded = [row for row in rows if 2 * filled(row) > widest and not any(map(_NUMERAL.fullmatch, row[2]))]
    _, line, cells = max(worded or rows, key=filled)
    shown = some([cell[:60] for cell in cells if cell], limit=12)
    if not worded:
        raise UserError(
            f'No column is named "{target}", since it has no header: line {line} has {shown}. '
            f"Add a header, or name all {len(cells)} columns in the suite, as in columns: [a, b, {target}]."
        )
    raise UserError(
        f'No column is named "{target}" in its first {MOST_LINES_TO_HEADER} lines. '
        f"The header seems to be line {line}, with: {shown}."
    )


def _is_data(cells: Sequence[str]) -> bool:
    """A header that is all numbers counts up, as years and pandas' default names do."""
    filled = [cell for cell in cells if cell]
    if not all(map(_NUMERAL.fullmatch, filled)):
        return False
    return not all(a.isdecimal() and b.isdecimal() and float(a) < float(b) for a, b in itertools.pairwise(filled))


def _given_header(text: str, columns: Sequence[str]) -> Header:
    """The rows start at the first line with a number, so that `columns` can also replace a header."""
    rows = [row for row in _first_rows(text) if any(map(_NUMERAL.fullmatch, row[2]))]
    if not (fitting := Counter(separator for separator, _, cells in rows if len(cells) == len(columns))):
        found = max((len(cells) for _, _, cells in rows), default=0)
        raise UserError(f"columns has {len(columns)} names, but its first rows of numbers have {found} cells.")
    ((separator, _),) = fitting.most_common(1)
    return separator, next(line for each, line, _ in rows if each == separator) - 1, list(columns)


def _arff_header(text: str) -> Header | None:
    if not (data := _ARFF_DATA.search(text)):
        return None
    above = text[: data.start()]
    return ",", above.count("\n") + 1, [name.strip("'\"") for name in _ARFF_NAME.findall(above)]


def _has_bare_row_numbers(body: Sequence[Line], header: Sequence[str]) -> bool:
    """R's write.table gives its row numbers no cell in the header."""
    return bool(body) and all(
        len(cells) == len(header) + 1 and cells[0] == str(number) for number, (_, cells) in enumerate(body, start=1)
    )


def _is_comment(line: str, separator: str) -> bool:
    return line.startswith(("# ", "% ", "%\n")) and (separator == " " or separator not in line)


def _lines(text: str, separator: str, after: int = 0, *, is_strict: bool = True) -> Iterator[Line]:
    """The rows that hold anything, without their empty last cells."""
    source: Iterator[str] = itertools.islice(io.StringIO(text), after, None)
    # A comment stays as an empty line, so that the others keep their numbers.
    source = ("\n" if is_strict and _is_comment(line, separator) else line for line in source)
    if separator == " ":
        source = (line.replace("\t", " ") for line in source)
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
