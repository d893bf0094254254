"""Split-conformal prediction. Its guarantee needs calibration and test points from one distribution."""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tood_bench.errors import UserError
from tood_bench.metrics.arrays import finite_vector


def conformal_quantile(scores: ArrayLike, alpha: float = 0.1) -> float:
    """The ceil((1 - alpha)(n + 1))-th smallest of n nonconformity scores, or infinity if that is past n."""
    if not 0 < alpha < 1:
        raise UserError(f"alpha must lie between 0 and 1, not {alpha}.")
    values = finite_vector(scores, "calibration scores")
    # In floating point, a product that is whole can land just above it and round up.
    rank = math.ceil((1 - Fraction(str(alpha))) * (len(values) + 1))
    return math.inf if rank > len(values) else float(np.partition(values, rank - 1)[rank - 1])


def prediction_sets(
    calibration_probabilities: ArrayLike, calibration_labels: ArrayLike, probabilities: ArrayLike, alpha: float = 0.1
) -> NDArray[np.bool_]:
    """An n × C mask of the classes whose score, 1 - p, is within the conformal quantile."""
    labels = np.asarray(calibration_labels)
    true_class = np.asarray(calibration_probabilities)[np.arange(len(labels)), labels]
    # -p ranks as 1 - p does, and keeps tiny probabilities apart.
    return np.asarray(probabilities) >= -conformal_quantile(-true_class, alpha)
