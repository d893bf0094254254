"""A table as GitHub-flavoured Markdown."""

import re

from tood_bench.report.blocks import Table
from tood_bench.report.formats.typeset import Text, typeset


def as_markdown(table: Table) -> str:
    shown = typeset(table)
    header, *rows = [[_cell(cell) for cell in row] for row in (shown.header, *shown.rows)]
    rule = ["--:" if numeric else ":--" for numeric in shown.numeric]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
    footnotes = [f"{_raised(mark)} {_escaped(note)}".lstrip() for mark, note in shown.footnotes]
    parts = [f"**{_escaped(shown.title.strip())}**", grid, *footnotes, _escaped(shown.legend)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _cell(cell: Text) -> str:
    text = f"**{cell.text}**" if cell.bold else _escaped(cell.text)
    return f"{text} {cell.uncertainty}".rstrip() + _raised(cell.marks)


def _raised(marks: str) -> str:
    return marks and f"<sup>{marks}</sup>"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", text)
