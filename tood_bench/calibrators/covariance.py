"""Detectors that measure an image against the covariance of the memory's features."""

import numpy as np
from pydantic import Field

from tood_bench import settings
from tood_bench.calibrators.base import Calibrator, FeatureCalibrator, features_of, head_of
from tood_bench.calibrators.numerics import class_means, logsumexp, squared_distances
from tood_bench.errors import UserError
from tood_bench.outputs import Floats, Integers, Memory, Responses

NEGLIGIBLE_VARIANCE = 1e-10
"""Relative to the largest. Below it lies the rounding of float32 features."""


class Gaussians:
    """One Gaussian for each label that occurs, all with one covariance."""

    def __init__(self, features: Floats, labels: Integers, shrinkage: float | None) -> None:
        from sklearn.covariance import ledoit_wolf_shrinkage, shrunk_covariance

        present, members = np.unique(labels, return_inverse=True)
        means = class_means(features, members, len(present))
        centred = features - means[members]
        if not centred.any():
            raise UserError("It needs two different calibration images of some class to estimate a covariance.")
        if shrinkage is None:
            is_singular = len(features) - len(present) < features.shape[1]
            shrinkage = float(ledoit_wolf_shrinkage(centred, assume_centered=True)) if is_singular else 0.0
        variances, axes = np.linalg.eigh(shrunk_covariance(centred.T @ centred / len(centred), shrinkage))
        kept = variances > NEGLIGIBLE_VARIANCE * variances[-1]
        self.shrinkage = shrinkage
        self.origin = features.mean(axis=0)
        self.whitening = axes[:, kept] / np.sqrt(variances[kept])
        self.means = (means - self.origin) @ self.whitening

    def nearest(self, features: Floats) -> Floats:
        """The squared Mahalanobis distance to the nearest mean."""
        return squared_distances((features - self.origin) @ self.whitening, self.means).min(axis=1)


class Mahalanobis(FeatureCalibrator):
    """Lee et al. 2018: minus the squared Mahalanobis distance to the nearest class mean."""

    class Settings(settings.Settings):
        shrinkage: float | None = Field(None, ge=0, le=1)
        """Toward a round covariance. By default none, or Ledoit and Wolf's if too few images span the features."""

    def fit(self, memory: Memory) -> None:
        self.classes = Gaussians(features_of(memory.responses), memory.labels, self.settings.shrinkage)

    def score_features(self, features: Floats) -> Floats:
        return -self.classes.nearest(features)


class RelativeMahalanobis(Mahalanobis):
    """Ren et al. 2021: how much nearer an image is to a class's Gaussian than to one Gaussian of the whole memory."""

    def fit(self, memory: Memory) -> None:
        super().fit(memory)
        self.background = Gaussians(features_of(memory.responses), np.zeros_like(memory.labels), self.classes.shrinkage)

    def score_features(self, features: Floats) -> Floats:
        return self.background.nearest(features) - self.classes.nearest(features)


class Vim(Calibrator):
    """Wang et al. 2022: the energy, less the length of the features outside the memory's principal subspace."""

    needs = frozenset({"features", "head"})

    class Settings(settings.Settings):
        dim: int | None = Field(None, ge=1)
        """The size of the principal subspace. By default half of the dimensions that the memory spans."""

    def fit(self, memory: Memory) -> None:
        features, head = features_of(memory.responses), head_of(memory)
        self.origin = -np.linalg.pinv(head.weight) @ head.bias
        shifted = features - self.origin
        moments, axes = np.linalg.eigh(shifted.T @ shifted)
        spanned = int((moments > NEGLIGIBLE_VARIANCE * moments[-1]).sum())
        dim = self.settings.dim or max(1, spanned // 2)
        if dim >= spanned:
            raise UserError(
                f"dim is {dim}, but it must be below the {spanned} dimensions "
                f"that {len(features)} calibration images with {features.shape[1]} features span."
            )
        self.minor_axes = np.ascontiguousarray(axes[:, :-dim])
        self.alpha = memory.responses.logits.max(axis=1).mean() / self._residual(features).mean()

    def score(self, responses: Responses) -> Floats:
        return logsumexp(responses.logits) - self.alpha * self._residual(features_of(responses))

    def _residual(self, features: Floats) -> Floats:
        return np.linalg.norm((features - self.origin) @ self.minor_axes, axis=1)
