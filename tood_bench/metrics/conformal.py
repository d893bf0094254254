"""Split-conformal prediction. Its guarantee needs calibration and test points from one distribution."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tood_bench.errors import UserError
from tood_bench.metrics.arrays import finite_vector
from tood_bench.shares import exact_share


def conformal_quantile(scores: ArrayLike, alpha: float = 0.1) -> float:
    """The ceil((1 - alpha)(n + 1))-th smallest of n nonconformity scores, or infinity if that is past n."""
    if not 0 < alpha < 1:
        raise UserError(f"alpha must lie between 0 and 1, not {alpha}.")
    values = finite_vector(scores, "calibration scores")
    rank = math.ceil((1 - exact_share(alpha)) * (len(values) + 1))
    return math.inf if rank > len(values) else float(np.partition(values, rank - 1)[rank - 1])


def prediction_sets(
    calibration_probabilities: ArrayLike, calibration_labels: ArrayLike, probabilities: ArrayLike, alpha: float = 0.1
) -> NDArray[np.bool_]:
    """An n × C mask of the classes whose score, 1 - p, is within the conformal quantile."""
    labels, known, new = (np.asarray(each) for each in (calibration_labels, calibration_probabilities, probabilities))
    if new.ndim != 2 or labels.ndim != 1 or known.shape != (len(labels), new.shape[1]):
        raise UserError(
            f"The shapes must be m × C, m and n × C, but are {known.shape}, {labels.shape} and {new.shape}."
        )
    if labels.dtype.kind not in "iu" or not np.isin(labels, np.arange(new.shape[1])).all():
        raise UserError(f"The calibration labels must be integers from 0 to {new.shape[1] - 1}.")
    if not np.isfinite(new).all():
        raise UserError("Some probabilities are NaN or infinite.")
    true_class = known[np.arange(len(labels)), labels].astype(np.float64)
    # -p ranks as 1 - p does, and keeps tiny probabilities apart.
    return new >= np.float64(-conformal_quantile(-true_class, alpha))
