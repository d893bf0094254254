"""Detectors that compare an image with each image of the memory."""

import numpy as np
from pydantic import Field

from tood_bench import settings
from tood_bench.calibrators.base import FeatureCalibrator, features_of, head_of
from tood_bench.calibrators.numerics import logsumexp, squared_distances
from tood_bench.calibrators.tensors import array, familiarity, tensor, tensor_head
from tood_bench.errors import UserError
from tood_bench.outputs import Floats, Memory

USUAL_NEIGHBOURS = 5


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
        from pytorch_ood.detector import KNN

        self.detector = KNN(None, self.settings.neighbours(memory))
        self.detector.fit_features(tensor(features_of(memory.responses)), tensor(memory.labels))

    def score_features(self, features: Floats) -> Floats:
        return -(array(self.detector.predict_features(tensor(features))) ** 2)


class NnGuide(FeatureCalibrator):
    """Park, Jung and Teoh 2023: the energy, times the similarity to the k most confident near neighbours."""

    Settings = NeighbourSettings
    needs = frozenset({"features", "head"})

    def fit(self, memory: Memory) -> None:
        from pytorch_ood.detector import NNGuide

        self.detector = NNGuide(None, tensor_head(head_of(memory)), self.settings.neighbours(memory))
        self.detector.fit_features(tensor(features_of(memory.responses)), tensor(memory.labels))

    def score_features(self, features: Floats) -> Floats:
        return familiarity(self.detector.predict_features(tensor(features)))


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
        self.centres = (features - self.mean) / self.kernel_widths
        self.log_normaliser = np.log(images) + width * np.log(bandwidth * np.sqrt(2 * np.pi))

    def score_features(self, features: Floats) -> Floats:
        squared = squared_distances((features - self.mean) / self.kernel_widths, self.centres)
        return logsumexp(-squared / 2) - self.log_normaliser
