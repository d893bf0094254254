"""The figures of a continual-learning grid. They say what to draw, and import no matplotlib."""

from tood_bench.report.continual.figures.abstention import (
    acceptance,
    aurc_over_stream,
    conformal,
    risk_coverage,
    risk_coverage_with_ood,
)
from tood_bench.report.continual.figures.comparison import gains, sweeps
from tood_bench.report.continual.figures.features import cka, crowding, feature_analogue
from tood_bench.report.continual.figures.scores import distributions, every_task_drift, first_task_drift
from tood_bench.report.continual.figures.stream import auroc_over_stream, heat_map
from tood_bench.report.continual.figures.training import training_curves

__all__ = [
    "acceptance",
    "aurc_over_stream",
    "auroc_over_stream",
    "cka",
    "conformal",
    "crowding",
    "distributions",
    "every_task_drift",
    "feature_analogue",
    "first_task_drift",
    "gains",
    "heat_map",
    "risk_coverage",
    "risk_coverage_with_ood",
    "sweeps",
    "training_curves",
]
