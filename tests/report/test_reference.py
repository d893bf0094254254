from pathlib import Path

import numpy as np
import pytest

from tood_bench.calibrators.catalog import RECOMMENDED
from tood_bench.report.continual.grid import grids
from tood_bench.report.continual.tables.detection import headline
from tood_bench.report.formats.markdown import as_markdown

ROOT = Path(__file__).parents[2]
OUTPUTS = ROOT / "results" / "reference" / "outputs"


def test_the_published_tables_are_those_of_the_reference_results(lab):
    files = sorted((ROOT / "results" / "reference").glob("*.jsonl"))
    assert lab.command("merge", *files).status == 0
    tables = {grid.folder: as_markdown(headline(grid)) for grid in grids(lab.stored())}
    assert len(tables) == len(files) > 0
    for folder, table in tables.items():
        assert table == (ROOT / "reports" / "reference" / "tables" / folder / "auroc.md").read_text("utf-8")


@pytest.mark.parametrize("folder", sorted(OUTPUTS.iterdir()), ids=lambda folder: folder.name)
def test_the_recommended_score_loses_no_task_of_a_fully_trained_learner(lab, folder):
    assert lab.command("score", folder, "--results", "results").status == 0
    aurocs = {each.score.calibrator: each.measurements.matrix() for each in lab.stored()}
    ours = aurocs.pop(RECOMMENDED)
    assert np.nanmin(ours) > 55
    lead_on_oldest = ours[-1, 0] - max(each[-1, 0] for each in aurocs.values())
    # docs/own-scores.md lists BiC's oldest task among its failures.
    assert -3 < lead_on_oldest < 0 if folder.name == "bic" else lead_on_oldest > 0
