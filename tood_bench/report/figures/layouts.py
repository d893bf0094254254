"""The shape that several figures share: a panel for each learner, and a line for each calibrator."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from tood_bench.report.blocks import Figure, Panel
from tood_bench.report.columns import Column
from tood_bench.report.figures.marks import look
from tood_bench.report.pools import Pool, figure_notes
from tood_bench.report.ranking import CONTROL, featured
from tood_bench.report.study import Row, Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LINES = 6
MOST_PANELS = 4


def by_learner(
    study: Study, line: Callable[["Axes", Pool, dict[str, Any]], object], name: str, title: str, **rest: Any
) -> Figure:
    columns = featured(study, MOST_LINES)

    def draw(row: Row, axes: "Axes") -> None:
        for position, column in enumerate(columns):
            if column in row.pools:
                line(axes, row.pools[column], look(position, study.columns[column]))

    panels = [Panel(row.label, partial(draw, row)) for row in study.rows if row.pools.keys() & columns]
    notes = notes_on(study, dict.fromkeys(study.rows, columns))
    return Figure(name, f"{study.title}: {title}", panels=panels, notes=notes, columns=2, **rest)


def panel_columns(study: Study, row: Row) -> list[Column]:
    """The calibrators that get a panel each in a learner's own figures. The control's would repeat Energy's."""
    columns = featured(study, MOST_PANELS, among=row.pools)
    return [column for column in columns if column.calibrator != CONTROL] or columns


def notes_on(study: Study, shown: Mapping[Row, Sequence[Column]]) -> list[str]:
    """The seeds and caveats of what a figure shows, and how much it leaves to the tables."""
    pools = [
        (row.label, study.columns[column], row.pools[column])
        for row, columns in shown.items()
        for column in columns
        if column in row.pools
    ]
    drawn = {column for columns in shown.values() for column in columns}
    everything = len({column for row in shown for column, _ in study.cells(row)})
    choice = [f"Shows {len(drawn)} of {everything} calibrators."] if len(drawn) < everything else []
    return [*figure_notes(pools), *choice, *study.column_notes(drawn)]
