"""Row-wise functions that several scores share. SciPy's would treble the time to read a suite."""

import numpy as np

from tood_bench.outputs import Floats, Integers


def logsumexp(logits: Floats) -> Floats:
    top = logits.max(axis=1)
    return top + np.log(np.exp(logits - top[:, None]).sum(axis=1))


def softmax(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def unit_length(features: Floats) -> Floats:
    """Rows scaled to length 1. A row of zeros stays as it is."""
    return features / np.maximum(np.sqrt(np.einsum("ij,ij->i", features, features)), 1e-12)[:, None]


def squared_distances(rows: Floats, others: Floats) -> Floats:
    """From each row to each of the others. Centre both first, or a large offset costs precision."""
    squared = (-2 * rows) @ others.T
    squared += np.einsum("ij,ij->i", rows, rows)[:, None]
    squared += np.einsum("ij,ij->i", others, others)
    return squared


def class_means(features: Floats, labels: Integers, classes: int) -> Floats:
    """classes × D. A class with no image gets zeros."""
    sums = np.zeros((classes, features.shape[1]))
    np.add.at(sums, labels, features)
    return sums / np.maximum(np.bincount(labels, minlength=classes), 1)[:, None]
