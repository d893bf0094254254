from pathlib import Path

from tood_bench.report.formats.markdown import as_markdown
from tood_bench.report.study import studies
from tood_bench.report.tables.detection import headline

ROOT = Path(__file__).parents[2]


def test_the_published_tables_are_those_of_the_reference_results(lab):
    files = sorted((ROOT / "results" / "reference").glob("*.jsonl"))
    assert lab.command("merge", *files).status == 0
    tables = {study.folder: as_markdown(headline(study)) for study in studies(lab.stored())}
    assert len(tables) == len(files) > 0
    for folder, table in tables.items():
        assert table == (ROOT / "reports" / "reference" / "tables" / folder / "auroc.md").read_text("utf-8")
