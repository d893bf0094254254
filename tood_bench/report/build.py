"""From the results to chapters, and from chapters to files or to the terminal."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import RenderableType

from tood_bench.report import continual, regression
from tood_bench.report.blocks import Chapter, Section
from tood_bench.report.folder import replace_report
from tood_bench.report.formats.terminal import as_terminal
from tood_bench.report.selection import selected_entries
from tood_bench.report.tables.provenance import left_out
from tood_bench.store import Result, Selection, Store

KINDS = (continual, regression)
"""Each module offers `chapters(results)` and `main_tables(results)`, and passes over results of other kinds."""


def build_report(store: Store, out: Path, selection: Selection) -> Path:
    """Write every table and figure below `out`, and return the page that shows them all."""
    from tood_bench.report.formats.bundle import PAGE, report_files  # Brings in matplotlib.

    entries = selected_entries(store, selection)
    results = store.results(entries)
    chapters = [chapter for kind in KINDS for chapter in kind.chapters(results)]
    notice = ""
    if missing := len(entries) - len(results):
        notice = f"{missing:,} of {len(entries):,} results are unfinished, failed or outdated, and are in no average."
        chapters.append(Chapter("Left out", notice, "", [Section("", [left_out(entries)])]))
    replace_report(out, report_files(chapters, notice))
    return out / PAGE


def terminal_tables(results: Sequence[Result]) -> list[RenderableType]:
    """The main table of each suite and dataset among the results."""
    return [as_terminal(table) for kind in KINDS for table in kind.main_tables(results)]
