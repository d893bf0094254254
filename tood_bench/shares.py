"""Shares as exact fractions, for wherever a share of a count is rounded up or down."""

from fractions import Fraction

import numpy as np


def exact_share(share: float) -> Fraction:
    """The fraction that a float stands for: `0.1` and `1 - 0.9` are both 1/10, and `1 / 3` is a third.

    In floating point, a product that is whole can land beside the integer and round to its neighbour.
    """
    given = np.asarray(share)
    precision, denominator = (np.finfo(np.float32), 10**3) if given.dtype == np.float32 else (np.finfo(float), 10**6)
    written = Fraction(str(given))
    simplest = written.limit_denominator(denominator)
    return simplest if 0 < simplest < 1 and abs(simplest - written) <= 2 * float(precision.eps) else written
