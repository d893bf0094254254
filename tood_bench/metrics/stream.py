"""Summaries of a matrix R[t, i]: a metric of task i at checkpoint t. Entries with i > t are ignored."""

import numpy as np
from numpy.typing import ArrayLike

from tood_bench.errors import UserError
from tood_bench.outputs import Floats


def row_means(matrix: ArrayLike) -> Floats:
    """The mean over the seen tasks at each checkpoint."""
    lower = _seen(matrix)
    return lower.sum(axis=1) / np.arange(1, len(lower) + 1)


def average_incremental(matrix: ArrayLike) -> float:
    return float(row_means(matrix).mean())


def final(matrix: ArrayLike) -> float:
    return float(row_means(matrix)[-1])


def forgetting(matrix: ArrayLike) -> Floats:
    """R[i, i] - R[last, i] for every task but the last. It is not clamped: a gain is negative."""
    values = _seen(matrix)
    return (np.diag(values) - values[-1])[:-1]


def accuracy_forgetting(matrix: ArrayLike) -> Floats:
    """The fall from the best earlier accuracy to the final one, at least 0, for every task but the last."""
    values = _seen(matrix)
    return np.array([max(0.0, values[task:-1, task].max() - values[-1, task]) for task in range(len(values) - 1)])


def _seen(matrix: ArrayLike) -> Floats:
    values = np.asarray(matrix, dtype=np.float64)
    if values.ndim != 2 or not values.size or values.shape[0] != values.shape[1]:
        raise UserError(f"R must have a row and a column for each task, but has the shape {values.shape}.")
    lower = np.tril(values)
    if not np.isfinite(lower).all():
        raise UserError("R[t, i] is NaN or infinite for some seen task, i <= t. Is it transposed, or unfinished?")
    return lower
