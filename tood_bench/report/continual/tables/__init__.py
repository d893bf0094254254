"""The tables of a continual-learning grid."""

from tood_bench.report.continual.tables.abstention import (
    acceptance,
    conformal_coverage,
    conformal_size,
    selective,
    selective_over_stream,
)
from tood_bench.report.continual.tables.accuracy import beside_published_accuracy
from tood_bench.report.continual.tables.comparison import (
    ablations,
    beside_published,
    brief_ablations,
    gains,
    significance,
)
from tood_bench.report.continual.tables.detection import (
    aupr,
    auroc_by_set,
    final_auroc,
    forgetting,
    fpr95_by_set,
    headline,
)
from tood_bench.report.continual.tables.provenance import data, runs, settings, tuning
from tood_bench.report.continual.tables.ranking import ranking, worst_ranking

__all__ = [
    "ablations",
    "acceptance",
    "aupr",
    "auroc_by_set",
    "beside_published",
    "beside_published_accuracy",
    "brief_ablations",
    "conformal_coverage",
    "conformal_size",
    "data",
    "final_auroc",
    "forgetting",
    "fpr95_by_set",
    "gains",
    "headline",
    "ranking",
    "runs",
    "selective",
    "selective_over_stream",
    "settings",
    "significance",
    "tuning",
    "worst_ranking",
]
