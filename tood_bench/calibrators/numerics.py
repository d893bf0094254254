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


def squared_lengths(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)


def unit_length(features: Floats) -> Floats:
    """Rows scaled to length 1. A row of zeros stays as it is."""
    return features / np.maximum(np.sqrt(squared_lengths(features)), 1e-12)[:, None]


def class_means(features: Floats, labels: Integers, classes: int) -> Floats:
    """classes × D. A class with no image gets zeros."""
    sums = np.zeros((classes, features.shape[1]))
    np.add.at(sums, labels, features)
    return sums / np.maximum(np.bincount(labels, minlength=classes), 1)[:, None]
