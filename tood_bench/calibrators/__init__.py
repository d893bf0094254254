"""Scores of how familiar an image is, fitted on a calibration memory alone. Higher means more familiar."""

from tood_bench.calibrators.base import Calibrator, PremiseError
from tood_bench.calibrators.catalog import CALIBRATORS, calibrator
from tood_bench.calibrators.openood_bridge.package import openood_on
from tood_bench.calibrators.openood_bridge.postprocessor import openood_postprocessor
from tood_bench.calibrators.products import computing_on
from tood_bench.calibrators.saving import calibrator_arrays, calibrator_from_arrays, load_calibrator, save_calibrator
from tood_bench.calibrators.tensors import respond
from tood_bench.calibrators.threshold import acceptance_threshold, cross_fitted_scores, fitted_threshold
from tood_bench.outputs import Head, Memory, Responses
from tood_bench.settings import Settings

__all__ = [
    "CALIBRATORS",
    "Calibrator",
    "Head",
    "Memory",
    "PremiseError",
    "Responses",
    "Settings",
    "acceptance_threshold",
    "calibrator",
    "calibrator_arrays",
    "calibrator_from_arrays",
    "computing_on",
    "cross_fitted_scores",
    "fitted_threshold",
    "load_calibrator",
    "openood_on",
    "openood_postprocessor",
    "respond",
    "save_calibrator",
]
