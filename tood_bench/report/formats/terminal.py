"""A table for the terminal. Text goes in as `rich.text.Text`, so that no name is read as markup."""

from rich import box
from rich.console import Group
from rich.table import Table as Grid
from rich.text import Text as Styled

from tood_bench.report.blocks import Table
from tood_bench.report.formats.typeset import Text, typeset


def as_terminal(table: Table) -> Group:
    shown = typeset(table)
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title, numeric in zip(shown.header, shown.numeric, strict=True):
        grid.add_column(_cell(title), justify="right" if numeric else "left", overflow="fold")
    for row in shown.rows:
        grid.add_row(*map(_cell, row))
    footnotes = [Styled(f"({mark}) {note}" if mark else note, "yellow") for mark, note in shown.footnotes]
    return Group(Styled(shown.title, "bold"), grid, *footnotes, Styled(shown.legend, "dim"), Styled())


def _cell(cell: Text) -> Styled:
    rest = [part for part in (cell.uncertainty, cell.marks and f"({cell.marks})") if part]
    return Styled(" ").join([Styled(cell.text, "bold" if cell.bold else ""), *(Styled(part, "dim") for part in rest)])
