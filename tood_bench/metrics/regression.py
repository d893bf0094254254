"""Uncertainty in regression: its two parts, its intervals, and how far an input lies from the training set."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tood_bench.errors import UserError
from tood_bench.metrics.arrays import finite_matrix, finite_vector
from tood_bench.metrics.conformal import conformal_quantile
from tood_bench.outputs import Floats


class VarianceSplit(NamedTuple):
    epistemic: Floats
    aleatoric: Floats


class Intervals(NamedTuple):
    coverage: float
    """A fraction."""
    width: float


def variance_split(means: ArrayLike, variances: ArrayLike) -> VarianceSplit:
    """From members × points: the variance of the means, and the mean of the variances. They sum to the mixture's."""
    centres, spreads = finite_matrix(means, "means"), finite_matrix(variances, "variances")
    if centres.shape != spreads.shape:
        raise UserError(f"The means have the shape {centres.shape}, but the variances {spreads.shape}.")
    if (spreads < 0).any():
        raise UserError("Some variances are negative. Are they log variances?")
    return VarianceSplit(centres.var(axis=0), spreads.mean(axis=0))


def conformal_intervals(calibration_residuals: ArrayLike, residuals: ArrayLike, alpha: float = 0.1) -> Intervals:
    """The share of test residuals that the split-conformal interval holds, and its width."""
    reach = conformal_quantile(np.abs(finite_vector(calibration_residuals, "calibration residuals")), alpha)
    return Intervals(float(np.mean(np.abs(finite_vector(residuals, "residuals")) <= reach)), 2 * reach)


def typicality(targets: ArrayLike, means: ArrayLike, sds: ArrayLike) -> Floats:
    """The log density of each target under its predicted Gaussian. It takes the target, so it is no detector."""
    target, mean, sd = finite_vector(targets, "targets"), finite_vector(means, "means"), finite_vector(sds, "sds")
    if not len(target) == len(mean) == len(sd):
        raise UserError(f"There are {len(target):,} targets, {len(mean):,} means and {len(sd):,} sds.")
    if (sd <= 0).any():
        raise UserError("Every sd must be above 0.")
    return -0.5 * ((target - mean) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))


def mahalanobis_distance(training: ArrayLike, points: ArrayLike) -> Floats:
    """Each point's distance from the training rows, under their sample covariance plus 1e-6 I."""
    known, new = finite_matrix(training, "training rows"), finite_matrix(points, "points")
    if known.shape[1] != new.shape[1] or len(known) < 2:
        raise UserError(
            f"It takes two training rows or more, as wide as the points: not {known.shape} and {new.shape}."
        )
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(known, rowvar=False)))
    return np.linalg.norm((new - known.mean(axis=0)) @ axes / np.sqrt(variances.clip(min=0) + 1e-6), axis=1)
