"""The shape that several figures share: a panel for each learner, and a line for each calibrator."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from tood_bench.report import names
from tood_bench.report.blocks import Figure, Panel
from tood_bench.report.continual.columns import Column
from tood_bench.report.continual.grid import ContinualGrid, Row
from tood_bench.report.continual.ranking import CONTROL, featured
from tood_bench.report.marks import COLOURS, look
from tood_bench.report.seed_groups import SeedGroup, figure_notes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LINES = 6
MOST_PANELS = 4


def by_learner(
    grid: ContinualGrid, line: Callable[[Axes, SeedGroup, dict[str, Any]], object], name: str, title: str, **rest: Any
) -> Figure:
    columns = featured(grid, MOST_LINES)

    def draw(row: Row, axes: Axes) -> None:
        for position, column in enumerate(columns):
            if column in row.seed_groups:
                line(axes, row.seed_groups[column], look(position, grid.columns[column]))

    panels = [Panel(row.label, partial(draw, row)) for row in grid.rows if row.seed_groups.keys() & columns]
    notes = notes_on(grid, dict.fromkeys(grid.rows, columns))
    return Figure(name, f"{grid.title}: {title}", panels=panels, notes=notes, columns=2, **rest)


def panel_columns(grid: ContinualGrid, row: Row) -> list[Column]:
    """The calibrators that get a panel each in a learner's own figures. The control's would repeat Energy's."""
    columns = featured(grid, MOST_PANELS, among=row.seed_groups)
    return [column for column in columns if column.calibrator != CONTROL] or columns


def notes_on(grid: ContinualGrid, shown: Mapping[Row, Sequence[Column]]) -> list[str]:
    """The seeds and caveats of what a figure shows, and how much it leaves to the tables."""
    seed_groups = [
        (row.label, grid.columns[column], row.seed_groups[column])
        for row, columns in shown.items()
        for column in columns
        if column in row.seed_groups
    ]
    drawn = {column for columns in shown.values() for column in columns}
    everything = len({column for row in shown for column, _ in grid.cells(row)})
    choice = [f"Shows {len(drawn)} of {everything} calibrators."] if len(drawn) < everything else []
    return [*figure_notes(seed_groups), *choice, *grid.column_notes(drawn)]


def learner_look(grid: ContinualGrid, row: Row) -> dict[str, Any]:
    """A known learner keeps its colour from one dataset to the next, where that leaves every row its own."""
    places = [names.place(each.learner, names.LEARNERS)[0] for each in grid.rows]
    is_distinct = len({place % len(COLOURS) for place in places}) == len(places)
    position = grid.rows.index(row)
    return look(places[position] if is_distinct else position, row.label)
