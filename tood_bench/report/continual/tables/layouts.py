"""The two shapes that most tables take."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from tood_bench.report.blocks import Better, Cell, Number, Table, best_in_bold
from tood_bench.report.continual.columns import Column
from tood_bench.report.continual.grid import ContinualGrid, Row
from tood_bench.report.continual.ranking import ranked
from tood_bench.report.seed_groups import SeedGroup

MOST_COLUMNS = 5


@dataclass(frozen=True)
class Measure:
    title: str
    of: Callable[[SeedGroup], Number | None]
    better: Better | None = None


def summary(title: str, metric: str, better: Better | None = None, digits: int = 1) -> Measure:
    return Measure(title, lambda seed_group: seed_group.number(metric, digits), better)


def across(
    grid: ContinualGrid,
    name: str,
    title: str,
    numbers: Mapping[Row, Mapping[Column, Number | None]],
    notes: Sequence[str],
) -> Table:
    """Learners down and calibrators across. Many calibrators go down instead, the best first."""
    columns = [column for column in grid.columns if any(each.get(column) for each in numbers.values())]
    rows: list[list[Cell]]
    if len(columns) > max(MOST_COLUMNS, len(numbers)):
        header = ["Calibrator", *(row.label for row in numbers)]
        order = [column for column in ranked(grid) if column in columns]
        rows = [[grid.columns[column], *(each.get(column) for each in numbers.values())] for column in order]
    else:
        header = ["Learner", *(grid.columns[column] for column in columns)]
        rows = [[row.label, *map(each.get, columns)] for row, each in numbers.items() if any(each.values())]
    gaps = ["A dash stands where there is no finished result."] if any(None in row for row in rows) else []
    notes = [*notes, *gaps, *grid.column_notes(grid.columns)]
    return Table(name, f"{grid.full_title}: {title}", header, rows, notes)


def down(grid: ContinualGrid, name: str, title: str, measures: Sequence[Measure], notes: Sequence[str]) -> Table:
    """A row for each learner and calibrator, and a column for each measure that any of them has."""
    measures = [
        each for each in measures if any(each.of(seed_group) for row in grid.rows for _, seed_group in grid.cells(row))
    ]
    rows: list[list[Cell]] = []
    for row in grid.rows:
        cells = dict(grid.cells(row))
        numbers = [
            best_in_bold([each.of(seed_group) for seed_group in cells.values()], each.better) for each in measures
        ]
        rows += [[row.label, grid.columns[column], *rest] for column, *rest in zip(cells, *numbers, strict=True)]
    header = ["Learner", "Calibrator", *(each.title for each in measures)]
    return Table(name, f"{grid.full_title}: {title}", header, rows, [*notes, *grid.column_notes(grid.columns)])
