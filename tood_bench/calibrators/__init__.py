"""Scores of how familiar an image is, fitted on a calibration memory alone. Higher means more familiar."""

from tood_bench.calibrators.base import Calibrator
from tood_bench.calibrators.catalog import CALIBRATORS, calibrator
from tood_bench.calibrators.threshold import acceptance_threshold, cross_fitted_scores
from tood_bench.outputs import Head, Memory, Responses
from tood_bench.settings import Settings

__all__ = [
    "CALIBRATORS",
    "Calibrator",
    "Head",
    "Memory",
    "Responses",
    "Settings",
    "acceptance_threshold",
    "calibrator",
    "cross_fitted_scores",
]
