"""Metrics as functions of arrays. A higher score always means a more familiar image."""

from tood_bench.metrics.conformal import conformal_quantile, prediction_sets
from tood_bench.metrics.detection import Detection, OodScores, detection, fpr95_id_positive
from tood_bench.metrics.regression import conformal_intervals, mahalanobis_distance, typicality, variance_split
from tood_bench.metrics.representation import linear_cka
from tood_bench.metrics.selective import aurc, excess_aurc, risk_at_rejection, risk_coverage
from tood_bench.metrics.stream import accuracy_forgetting, average_incremental, final, forgetting

__all__ = [
    "Detection",
    "OodScores",
    "accuracy_forgetting",
    "aurc",
    "average_incremental",
    "conformal_intervals",
    "conformal_quantile",
    "detection",
    "excess_aurc",
    "final",
    "forgetting",
    "fpr95_id_positive",
    "linear_cka",
    "mahalanobis_distance",
    "prediction_sets",
    "risk_at_rejection",
    "risk_coverage",
    "typicality",
    "variance_split",
]
