"""Detectors that measure an image against the covariance of the memory's features."""

from typing import Self

import numpy as np
from pydantic import Field

from tood_bench import settings
from tood_bench.calibrators.base import Calibrator, FeatureCalibrator, features_of, head_of
from tood_bench.calibrators.numerics import class_means, logsumexp, squared_lengths, unit_length
from tood_bench.calibrators.premises import require_positive_largest_logits
from tood_bench.calibrators.products import AffineMap, Points, second_moments
from tood_bench.errors import UserError
from tood_bench.outputs import Floats, Integers, Memory, Responses

NEGLIGIBLE_VARIANCE = 1e-10
"""Relative to the largest. Below it lies the rounding of float32 features."""

_IMAGES_A_FEATURE = 2
"""With fewer, the smallest variances come out near 0, and their chance directions decide the distance."""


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
            is_scarce = _is_scarce(labels, features.shape[1])
            shrinkage = float(ledoit_wolf_shrinkage(centred, assume_centered=True)) if is_scarce else 0.0
        variances, axes = np.linalg.eigh(shrunk_covariance(second_moments(centred), shrinkage))
        kept = variances > NEGLIGIBLE_VARIANCE * variances[-1]
        self.shrinkage = shrinkage
        self.origin = features.mean(axis=0)
        self.whitened = AffineMap((axes[:, kept] / np.sqrt(variances[kept])).T)
        self.means = Points(self.whitened(means - self.origin))

    def nearest(self, features: Floats) -> Floats:
        """The squared Mahalanobis distance to the nearest mean."""
        return self.means.to_kth_nearest(self.whitened(features - self.origin), 1)


class Mahalanobis(FeatureCalibrator):
    """Lee et al. 2018: minus the squared Mahalanobis distance to the nearest class mean."""

    class Settings(settings.Settings):
        shrinkage: float | None = Field(None, ge=0, le=1)
        """Toward a round covariance. By default none, or Ledoit and Wolf's if there are few images for the features."""

    def embedded(self, features: Floats) -> Floats:
        return features

    def fit(self, memory: Memory) -> None:
        self.classes = Gaussians(self.embedded(features_of(memory.responses)), memory.labels, self.settings.shrinkage)

    def for_folds_of(self, memory: Memory) -> Self:
        # Shrinkage shortens distances, so folds must not take it where the whole memory does without.
        if self.settings.shrinkage is None and not _is_scarce(memory.labels, features_of(memory.responses).shape[1]):
            return type(self)(**self.settings.model_dump() | {"shrinkage": 0.0})
        return self

    def score_features(self, features: Floats) -> Floats:
        return -self.classes.nearest(self.embedded(features))


class RelativeMahalanobis(Mahalanobis):
    """Ren et al. 2021: how much nearer an image is to a class's Gaussian than to one Gaussian of the whole memory."""

    def fit(self, memory: Memory) -> None:
        features = self.embedded(features_of(memory.responses))
        if self.settings.shrinkage == 0 and (spanned := _degrees_of_freedom(memory.labels)) < features.shape[1]:
            raise UserError(
                f"shrinkage is 0, but {len(features)} calibration images span only {spanned} of {features.shape[1]} "
                "features within their classes. Its two distances would lie in different subspaces, and rank backward."
            )
        super().fit(memory)
        self.background = Gaussians(features, np.zeros_like(memory.labels), self.classes.shrinkage)

    def score_features(self, features: Floats) -> Floats:
        features = self.embedded(features)
        return self.background.nearest(features) - self.classes.nearest(features)


class UnitMahalanobis(Mahalanobis):
    """Müller and Hein 2025 (Mahalanobis++): `mds` on unit-length features."""

    def embedded(self, features: Floats) -> Floats:
        return unit_length(features)


class UnitRelativeMahalanobis(UnitMahalanobis, RelativeMahalanobis):
    """Müller and Hein 2025: `rmds` on unit-length features."""


class Vim(Calibrator):
    """Wang et al. 2022: the energy, less the length of the features outside the memory's principal subspace."""

    needs = frozenset({"features", "head"})

    class Settings(settings.Settings):
        dim: int | None = Field(None, ge=1)
        """The size of the principal subspace. By default half of the dimensions that the memory spans."""

    def check_premise(self, remembered: Responses) -> None:
        require_positive_largest_logits(remembered)

    def fit(self, memory: Memory) -> None:
        features, head = features_of(memory.responses), head_of(memory)
        self.origin = -np.linalg.pinv(head.weight) @ head.bias
        moments, axes = np.linalg.eigh(second_moments(features - self.origin))
        spanned = int((moments > NEGLIGIBLE_VARIANCE * moments[-1]).sum())
        dim = self.settings.dim or max(1, spanned // 2)
        if dim >= spanned:
            raise UserError(
                f"dim is {dim}, but it must be below the {spanned} dimensions "
                f"that {len(features)} calibration images with {features.shape[1]} features span."
            )
        self.on_minor_axes = AffineMap(np.ascontiguousarray(axes[:, :-dim].T))
        self.alpha = memory.responses.logits.max(axis=1).mean() / self._residual(features).mean()

    def score(self, responses: Responses) -> Floats:
        return logsumexp(responses.logits) - self.alpha * self._residual(features_of(responses))

    def _residual(self, features: Floats) -> Floats:
        return np.sqrt(squared_lengths(self.on_minor_axes(features - self.origin)))


def _degrees_of_freedom(labels: Integers) -> int:
    return len(labels) - len(np.unique(labels))


def _is_scarce(labels: Integers, width: int) -> bool:
    return _degrees_of_freedom(labels) < _IMAGES_A_FEATURE * width
