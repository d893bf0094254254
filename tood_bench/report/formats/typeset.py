"""What every printed form of a table shares: its groups of rows, its statement of seeds, and its footnotes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count, product
from string import ascii_lowercase

from tood_bench.report.blocks import NOT_COMPARABLE, Cell, Number, Table, usual_seeds
from tood_bench.report.names import one_line, seeds_phrase

MISSING = "–"


@dataclass
class Text:
    text: str
    uncertainty: str = ""
    bold: bool = False
    is_number: bool = False
    notes: list[str] = field(default_factory=list)
    marks: str = ""


@dataclass(frozen=True)
class Typeset:
    title: str
    header: list[Text]
    groups: list[list[list[Text]]]
    numeric: list[bool]
    """For each column."""
    legend: str
    footnotes: list[tuple[str, str]]
    """Each with its mark. One that holds for the whole table has none."""

    @property
    def rows(self) -> list[list[Text]]:
        return [row for group in self.groups for row in group]


def typeset(table: Table) -> Typeset:
    numbers = [cell for row in table.rows for cell in row if isinstance(cell, Number)]
    usual = usual_seeds(number.seeds for number in numbers if number.seeds)
    header = [Text(one_line(title)) for title in table.header]
    rows = [[_text(cell, usual) for cell in row] for row in table.rows]
    numeric = [not any(isinstance(cell, str) for cell in column) for column in zip(*table.rows, strict=True)]

    # A note is marked once, in the widest place where it holds: the table, a group, a row or a column.
    everywhere = _take_shared([cell for row in rows for cell in row], fewest=1)
    groups = _groups(rows)
    for group in groups:
        group[0][0].notes += _take_shared([cell for row in group for cell in row])
        for row in group:
            row[max(numeric.index(True) - 1, 0) if any(numeric) else 0].notes += _take_shared(row)
    for title, column in zip(header, zip(*rows, strict=True), strict=True):
        title.notes += _take_shared(column)
    footnotes = _mark([*header, *(cell for row in rows for cell in row)])

    legend = one_line(" ".join([*_seeds_statement(numbers, usual), *table.notes]))
    warnings = [("", one_line(note)) for note in _joined(everywhere)]
    return Typeset(one_line(table.title), header, groups, numeric, legend, [*warnings, *footnotes])


def _text(cell: Cell, usual: tuple[int, ...]) -> Text:
    if not isinstance(cell, Number):
        return Text(MISSING if cell is None else one_line(cell))
    unusual = [f"From {seeds_phrase(cell.seeds)}."] if cell.seeds not in ((), usual) else []
    return Text(cell.text, cell.uncertainty, cell.bold, is_number=True, notes=[*cell.notes, *unusual])


def _seeds_statement(numbers: Sequence[Number], usual: tuple[int, ...]) -> list[str]:
    if not usual:
        return []
    is_sd = len(usual) > 1 and any(number.uncertainty.startswith("±") for number in numbers)
    has_exceptions = any(number.seeds not in ((), usual) for number in numbers)
    opening = "Mean ± sample sd over" if is_sd else "From"
    return [f"{opening} {seeds_phrase(usual)}{', except where marked' if has_exceptions else ''}."]


def _groups(rows: list[list[Text]]) -> list[list[list[Text]]]:
    groups: list[list[list[Text]]] = []
    for row in rows:
        if groups and not row[0].is_number and row[0].text == groups[-1][0][0].text:
            row[0].text = ""
            groups[-1].append(row)
        else:
            groups.append([row])
    return groups


def _take_shared(cells: Sequence[Text], fewest: int = 2) -> list[str]:
    """Remove and return the notes that all of the numbers among the cells carry."""
    numbers = [cell for cell in cells if cell.is_number]
    if len(numbers) < fewest:
        return []
    shared = [note for note in numbers[0].notes if all(note in each.notes for each in numbers)]
    for number in numbers:
        number.notes = [note for note in number.notes if note not in shared]
    return shared


def _joined(notes: Sequence[str]) -> list[str]:
    opening = f"{NOT_COMPARABLE}: "
    reasons = [note.removeprefix(opening).removesuffix(".") for note in notes if note.startswith(opening)]
    others = [note for note in notes if not note.startswith(opening)]
    return [f"{opening}{'; '.join(reasons)}.", *others] if reasons else others


def _mark(cells: Sequence[Text]) -> list[tuple[str, str]]:
    for cell in cells:
        cell.notes = _joined(cell.notes)
    letters = ("".join(word) for length in count(1) for word in product(ascii_lowercase, repeat=length))
    marks = dict(zip(dict.fromkeys(note for cell in cells for note in cell.notes), letters, strict=False))
    for cell in cells:
        cell.marks = ",".join(sorted(marks[note] for note in cell.notes))
    return [(mark, one_line(note)) for note, mark in marks.items()]
