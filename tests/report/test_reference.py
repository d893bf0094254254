from pathlib import Path

from tood_bench.report.continual.grid import grids
from tood_bench.report.continual.tables.detection import headline
from tood_bench.report.formats.markdown import as_markdown

ROOT = Path(__file__).parents[2]


def test_the_published_tables_are_those_of_the_reference_results(lab):
    files = sorted((ROOT / "results" / "reference").glob("*.jsonl"))
    assert lab.command("merge", *files).status == 0
    tables = {grid.folder: as_markdown(headline(grid)) for grid in grids(lab.stored())}
    assert len(tables) == len(files) > 0
    for folder, table in tables.items():
        assert table == (ROOT / "reports" / "reference" / "tables" / folder / "auroc.md").read_text("utf-8")
