"""From the results to chapters, and from chapters to files or to the terminal."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

from rich.console import RenderableType

from tood_bench.report.blocks import Chapter, Section
from tood_bench.report.folder import replace_report
from tood_bench.report.formats.terminal import as_terminal
from tood_bench.report.grid import USUAL, Comparison
from tood_bench.report.left_out import left_out
from tood_bench.report.seed_groups import grouped
from tood_bench.report.selection import selected_entries
from tood_bench.store import Result, Selection, Store


def build_report(store: Store, out: Path, selection: Selection, comparison: Comparison = USUAL) -> Path:
    """Write every table and figure below `out`, and return the page that shows them all."""
    from tood_bench.report.formats.bundle import PAGE, report_files  # Brings in matplotlib.

    entries = selected_entries(store, selection)
    results = store.results(entries)
    chapters = [chapter for outline, its in _by_kind(results) for chapter in outline.chapters(its, comparison)]
    notice = ""
    if missing := len(entries) - len(results):
        notice = f"{missing:,} of {len(entries):,} results are unfinished, failed or outdated, and are in no average."
        chapters.append(Chapter("Left out", notice, "", [Section("", [left_out(entries)])]))
    replace_report(out, report_files(chapters, notice), is_whole=selection == Selection())
    return out / PAGE


def terminal_tables(results: Sequence[Result]) -> list[RenderableType]:
    """The main table of each suite and dataset among the results."""
    return [as_terminal(table) for outline, its in _by_kind(results) for table in outline.main_tables(its)]


def _by_kind(results: Sequence[Result]) -> Iterator[tuple[ModuleType, list[Result]]]:
    """A kind's outline is the package of its name here, which offers `chapters` and `main_tables`."""
    for its in grouped(sorted(results, key=lambda result: result.run.kind), lambda result: result.run.kind):
        yield import_module(f"tood_bench.report.{its[0].run.kind}"), its
