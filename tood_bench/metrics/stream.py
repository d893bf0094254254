"""Summaries of a matrix R[t, i]: a metric of task i at checkpoint t. Entries with i > t are ignored."""

import numpy as np
from numpy.typing import ArrayLike

from tood_bench.outputs import Floats


def row_means(matrix: ArrayLike) -> Floats:
    """The mean over the seen tasks at each checkpoint."""
    lower = np.tril(np.asarray(matrix, dtype=np.float64))
    return lower.sum(axis=1) / np.arange(1, len(lower) + 1)


def average_incremental(matrix: ArrayLike) -> float:
    return float(row_means(matrix).mean())


def final(matrix: ArrayLike) -> float:
    return float(row_means(matrix)[-1])


def forgetting(matrix: ArrayLike) -> Floats:
    """R[i, i] - R[last, i] for every task but the last. It is not clamped: a gain is negative."""
    values = np.asarray(matrix, dtype=np.float64)
    return (np.diag(values) - values[-1])[:-1]


def accuracy_forgetting(matrix: ArrayLike) -> Floats:
    """The fall from the best earlier accuracy to the final one, at least 0, for every task but the last."""
    values = np.asarray(matrix, dtype=np.float64)
    return np.array([max(0.0, values[task:-1, task].max() - values[-1, task]) for task in range(len(values) - 1)])
