"""Measures of a feature space."""

import numpy as np
from numpy.typing import ArrayLike

from tood_bench.errors import UserError
from tood_bench.metrics.arrays import finite_matrix


def linear_cka(first: ArrayLike, second: ArrayLike) -> float:
    """Linear centred kernel alignment (Kornblith et al. 2019) of two feature sets of the same images.

    It is NaN where either set is constant.
    """
    x, y = (finite_matrix(features, "features").copy() for features in (first, second))
    if len(x) != len(y):
        raise UserError(f"The features must be of the same images, but have {len(x):,} and {len(y):,} rows.")
    for features in (x, y):
        features -= features[0].copy()  # A constant becomes exactly zero, which its rounded mean would not make it.
        features -= features.mean(axis=0)
    scale = np.linalg.norm(x.T @ x) * np.linalg.norm(y.T @ y)
    return float(np.linalg.norm(x.T @ y) ** 2 / scale) if scale else float("nan")
