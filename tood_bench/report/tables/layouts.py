"""The two shapes that most tables take."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from tood_bench.report.blocks import Better, Cell, Number, Table, best_in_bold
from tood_bench.report.columns import Column
from tood_bench.report.pools import Pool
from tood_bench.report.ranking import ranked
from tood_bench.report.study import Row, Study

MOST_COLUMNS = 5


@dataclass(frozen=True)
class Measure:
    title: str
    of: Callable[[Pool], Number | None]
    better: Better | None = None


def summary(title: str, metric: str, better: Better | None = None, digits: int = 1) -> Measure:
    return Measure(title, lambda pool: pool.number(metric, digits), better)


def across(
    study: Study, name: str, title: str, numbers: Mapping[Row, Mapping[Column, Number | None]], notes: Sequence[str]
) -> Table:
    """Learners down and calibrators across. Many calibrators go down instead, the best first."""
    columns = [column for column in study.columns if any(each.get(column) for each in numbers.values())]
    rows: list[list[Cell]]
    if len(columns) > max(MOST_COLUMNS, len(numbers)):
        header = ["Calibrator", *(row.label for row in numbers)]
        order = [column for column in ranked(study) if column in columns]
        rows = [[study.columns[column], *(each.get(column) for each in numbers.values())] for column in order]
    else:
        header = ["Learner", *(study.columns[column] for column in columns)]
        rows = [[row.label, *map(each.get, columns)] for row, each in numbers.items() if any(each.values())]
    gaps = ["A dash stands where there is no finished result."] if any(None in row for row in rows) else []
    notes = [*notes, *gaps, *study.column_notes(study.columns)]
    return Table(name, f"{study.full_title}: {title}", header, rows, notes)


def down(study: Study, name: str, title: str, measures: Sequence[Measure], notes: Sequence[str]) -> Table:
    """A row for each learner and calibrator, and a column for each measure that any of them has."""
    measures = [each for each in measures if any(each.of(pool) for row in study.rows for _, pool in study.cells(row))]
    rows: list[list[Cell]] = []
    for row in study.rows:
        cells = dict(study.cells(row))
        numbers = [best_in_bold([each.of(pool) for pool in cells.values()], each.better) for each in measures]
        rows += [[row.label, study.columns[column], *rest] for column, *rest in zip(cells, *numbers, strict=True)]
    header = ["Learner", "Calibrator", *(each.title for each in measures)]
    return Table(name, f"{study.full_title}: {title}", header, rows, [*notes, *study.column_notes(study.columns)])
