"""The outline of a regression grid's chapter."""

from collections.abc import Sequence

from tood_bench.report.blocks import Chapter, Section, Table
from tood_bench.report.grid import USUAL, Comparison
from tood_bench.report.regression import figures, tables
from tood_bench.report.regression.grid import RegressionGrid, grids
from tood_bench.store import Result


def chapters(results: Sequence[Result], comparison: Comparison = USUAL) -> list[Chapter]:
    return [Chapter(grid.full_title, _subtitle(grid), grid.folder, _sections(grid)) for grid in grids(results)]


def main_tables(results: Sequence[Result]) -> list[Table]:
    both = [each for grid in grids(results) for each in (tables.brief(grid), tables.detection(grid))]
    return [table for table in both if table.rows]


def _subtitle(grid: RegressionGrid) -> str:
    rows = [grid.settings[f"dataset.{part}_rows"] for part in ("train", "calibration", "test", "ood")]
    return "Regression. {:,} training, {:,} calibration, {:,} test and {:,} OOD rows for each seed.".format(*rows)


def _sections(grid: RegressionGrid) -> list[Section]:
    return [
        Section("Main result", [tables.comparison(grid), figures.risk_coverage(grid), figures.fit(grid)]),
        Section("Conformal intervals", [tables.intervals(grid)]),
        Section("Detecting OOD rows", [tables.detection(grid)]),
        Section("Uncertainty", [tables.uncertainty(grid), tables.variances(grid)]),
        Section("Provenance", [tables.cost(grid), tables.runs(grid), tables.settings(grid)]),
    ]
