"""Detectors that compare an image with each image of the memory."""

import numpy as np
from pydantic import Field

from tood_bench import settings
from tood_bench.calibrators.base import FeatureCalibrator, PremiseError, features_of, head_of
from tood_bench.calibrators.numerics import logsumexp, unit_length
from tood_bench.calibrators.premises import require_positive_energies
from tood_bench.calibrators.products import AffineMap, Points
from tood_bench.errors import UserError
from tood_bench.outputs import Floats, Memory, Responses

USUAL_NEIGHBOURS = 5

_IMAGES_TRIED = 128


def neighbours_within_class(memory: Memory, most: int) -> int:
    """With more neighbours than a class has images, outliers between the classes would score highest."""
    return min(most, len(memory.labels) // len(np.unique(memory.labels)))


class NeighbourSettings(settings.Settings):
    k: int | None = Field(None, ge=1)
    """The number of neighbours. By default 5, or the memory's images a class if those are fewer."""

    def neighbours(self, memory: Memory) -> int:
        images = len(memory.labels)
        if self.k is None:
            return neighbours_within_class(memory, USUAL_NEIGHBOURS)
        if self.k > images:
            raise UserError(f"k is {self.k}, but there are only {images} calibration images.")
        return self.k


class Knn(FeatureCalibrator):
    """Sun et al. 2022: minus the squared distance to the k-th nearest memory image, on unit-length features."""

    Settings = NeighbourSettings

    def fit(self, memory: Memory) -> None:
        self.k = self.settings.neighbours(memory)
        self.bank = Points(unit_length(features_of(memory.responses)))

    def score_features(self, features: Floats) -> Floats:
        return -self.bank.to_kth_nearest(unit_length(features), self.k)


class NnGuide(FeatureCalibrator):
    """Park, Jung and Teoh 2023: the energy, times the similarity to the k most confident near neighbours."""

    Settings = NeighbourSettings
    needs = frozenset({"features", "head"})

    def check_premise(self, remembered: Responses) -> None:
        require_positive_energies(remembered)

    def fit(self, memory: Memory) -> None:
        features, head = features_of(memory.responses), head_of(memory)
        self.k = self.settings.neighbours(memory)
        self.head = AffineMap(head.weight, head.bias)
        self.bank = AffineMap(unit_length(features) * logsumexp(self.head(features))[:, None])
        if np.median(self._guidance(features[:: 1 + len(features) // _IMAGES_TRIED])) <= 0:
            raise PremiseError(
                f"It needs a positive guidance, but {self.k} neighbours give most calibration images a negative one, "
                "which would rank backward. Lower k."
            )

    def score_features(self, features: Floats) -> Floats:
        return logsumexp(self.head(features)) * self._guidance(features)

    def _guidance(self, features: Floats) -> Floats:
        return self.bank.largest(unit_length(features), self.k).mean(axis=1)


class KernelDensity(FeatureCalibrator):
    """Parzen 1962: the log density of the standardised features under a Gaussian kernel on each memory image."""

    class Settings(settings.Settings):
        bandwidth: float | None = Field(None, gt=0)
        """In standard deviations of each feature. By default Scott's: images ** (-1 / (features + 4))."""

    def fit(self, memory: Memory) -> None:
        features = features_of(memory.responses)
        images, width = features.shape
        spreads, varies = features.std(axis=0), np.ptp(features, axis=0) > 0
        if not varies.any():
            raise UserError("All calibration images have the same features.")
        bandwidth = self.settings.bandwidth or images ** (-1 / (width + 4))
        self.mean = features.mean(axis=0)
        self.kernel_widths = bandwidth * np.where(varies, spreads, spreads[varies].mean())
        self.centres = Points((features - self.mean) / self.kernel_widths)
        self.log_normaliser = np.log(images) + width * np.log(bandwidth * np.sqrt(2 * np.pi))

    def score_features(self, features: Floats) -> Floats:
        squared = self.centres.to_each((features - self.mean) / self.kernel_widths)
        return logsumexp(-squared / 2) - self.log_normaliser
