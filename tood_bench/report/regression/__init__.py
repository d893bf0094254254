"""The outline of a regression study's chapter."""

from collections.abc import Sequence

from tood_bench.report.blocks import Chapter, Section, Table
from tood_bench.report.regression import figures, tables
from tood_bench.report.regression.study import Study, studies
from tood_bench.store import Result


def chapters(results: Sequence[Result]) -> list[Chapter]:
    return [Chapter(study.full_title, _subtitle(study), study.folder, _sections(study)) for study in studies(results)]


def main_tables(results: Sequence[Result]) -> list[Table]:
    both = [each for study in studies(results) for each in (tables.brief(study), tables.detection(study))]
    return [table for table in both if table.rows]


def _subtitle(study: Study) -> str:
    rows = [study.settings[f"dataset.{part}_rows"] for part in ("train", "calibration", "test", "ood")]
    return "Regression. {:,} training, {:,} calibration, {:,} test and {:,} OOD rows for each seed.".format(*rows)


def _sections(study: Study) -> list[Section]:
    return [
        Section("Main result", [tables.comparison(study), figures.risk_coverage(study), figures.fit(study)]),
        Section("Conformal intervals", [tables.intervals(study)]),
        Section("Detecting OOD rows", [tables.detection(study)]),
        Section("Uncertainty", [tables.uncertainty(study), tables.variances(study)]),
        Section("Provenance", [tables.cost(study), tables.runs(study), tables.settings(study)]),
    ]
