"""The risk of a model that abstains where it is most uncertain (Geifman and El-Yaniv 2017)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from tood_bench.errors import UserError
from tood_bench.metrics.arrays import finite_vector
from tood_bench.outputs import Floats
from tood_bench.shares import exact_share


def risk_coverage(losses: ArrayLike, uncertainty: ArrayLike) -> Floats:
    """The mean loss of the k most certain points, for k = 1..n. Tied points share their mean loss."""
    loss, doubt = finite_vector(losses, "losses"), finite_vector(uncertainty, "uncertainties")
    if len(loss) != len(doubt):
        raise UserError(f"There are {len(loss):,} losses but {len(doubt):,} uncertainties.")
    _, tie, sizes = np.unique(doubt, return_inverse=True, return_counts=True)
    shared = np.repeat(np.bincount(tie, weights=loss) / sizes, sizes)
    return shared.cumsum() / np.arange(1, len(loss) + 1)


def aurc(losses: ArrayLike, uncertainty: ArrayLike) -> float:
    """The area under the risk-coverage curve: the mean of its n risks."""
    return float(risk_coverage(losses, uncertainty).mean())


def excess_aurc(losses: ArrayLike, uncertainty: ArrayLike) -> float:
    """How far the AURC lies above that of the perfect ordering."""
    return aurc(losses, uncertainty) - aurc(losses, losses)


def risk_at_rejection(losses: ArrayLike, uncertainty: ArrayLike, rejected: float = 0.2) -> tuple[float, float]:
    """Risk and coverage once the most uncertain share is rejected, rounded down to whole points."""
    return read_at_rejection(risk_coverage(losses, uncertainty), rejected)


def read_at_rejection(risks: Floats, rejected: float) -> tuple[float, float]:
    """The same, from a risk-coverage curve at hand."""
    if not 0 <= rejected < 1:
        raise UserError(f"The rejected share must be at least 0 and below 1, not {rejected}.")
    kept = len(risks) - math.floor(exact_share(rejected) * len(risks))
    return float(risks[kept - 1]), kept / len(risks)


def thinned(risks: Floats, points: int = 50) -> list[float]:
    """A curve small enough to store: the risks at coverages 1/points, 2/points, ..., 1."""
    return risks[-(-np.arange(1, points + 1) * len(risks) // points) - 1].tolist()
