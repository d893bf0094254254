"""Every table against its file in golden/. After a deliberate change, run with UPDATE_GOLDEN=1 and read the diff."""

import os
from pathlib import Path

import pytest
from report.made_up import PAPER, Made, ablation

from tood_bench import records
from tood_bench.report import continual
from tood_bench.report.formats.latex import as_latex
from tood_bench.report.formats.markdown import as_markdown
from tood_bench.report.formats.spreadsheet import as_csv
from tood_bench.report.left_out import left_out

GOLDEN = Path(__file__).with_name("golden")
FORMATS = {"md": as_markdown, "tex": lambda table: as_latex(table, table.name), "csv": as_csv}


def paper():
    """Three seeds, but BiC's schedule is short and one of its runs failed."""
    short = {"learner": "bic", "training": {"training.epochs": 4}, "caveats": ("4 of 170 epochs",)}
    failed = Made(seed=3, **short)
    yield from (Made(seed=seed).records() for seed in (1, 2, 3))
    yield from (Made(seed=seed, **short).records() for seed in (1, 2))
    yield [*failed.records(checkpoints=1), records.Failure(failed.id, "The loss is NaN.")]
    yield Made("wa").records(checkpoints=2)


def detectors():
    return [Made(learner).records([*PAPER, "msp", "knn", "vim"]) for learner in ("der", "wa")]


@pytest.mark.parametrize(
    ("name", "batches", "only", "suffixes"),
    [
        ("paper", paper, None, FORMATS),
        ("detectors", detectors, {"auroc", "gains", "ranking"}, ["md"]),
        ("ablations", lambda: [ablation(1), ablation(2)], {"auroc", "ablations", "conformal_coverage"}, ["md"]),
    ],
)
def test_tables_equal_their_golden_files(store_of, name, batches, only, suffixes):
    store = store_of(*batches())
    (chapter,) = continual.chapters(store.results())
    tables = [*(table for section in chapter.sections for table in section.tables), left_out(store.entries())]
    for suffix in suffixes:
        text = "\n".join(FORMATS[suffix](table) for table in tables if only is None or table.name in only)
        if os.environ.get("UPDATE_GOLDEN"):
            (GOLDEN / f"{name}.{suffix}").write_text(text, "utf-8")
        assert text == (GOLDEN / f"{name}.{suffix}").read_text("utf-8")
