"""Detectors that ask how well an image's features sit in the class that the logits choose."""

from typing import Literal

import numpy as np
from pydantic import Field

from tood_bench import settings
from tood_bench.calibrators.base import Calibrator, features_of, head_of
from tood_bench.calibrators.numerics import class_means, squared_lengths, unit_length
from tood_bench.outputs import Floats, Memory, Responses

SHORTEST_LENGTH = 1e-12


class She(Calibrator):
    """Zhang et al. 2023: the likeness to the mean features of the predicted class's correctly classified images."""

    needs = frozenset({"features"})

    class Settings(settings.Settings):
        metric: Literal["inner_product", "euclidean", "cosine"] = "inner_product"
        """The measure of likeness."""

    def fit(self, memory: Memory) -> None:
        features, labels, classes = features_of(memory.responses), memory.labels, len(memory.task_of_class)
        right = memory.responses.logits.argmax(axis=1) == labels
        # A forgotten class may have no correct image, and then all of its images stand in.
        used = right | ~np.isin(labels, labels[right])
        self.patterns = class_means(features[used], labels[used], classes)
        self.patterns[np.setdiff1d(np.arange(classes), labels)] = features.mean(axis=0)

    def score(self, responses: Responses) -> Floats:
        features, patterns = features_of(responses), self.patterns[responses.logits.argmax(axis=1)]
        if self.settings.metric == "euclidean":
            return -np.linalg.norm(features - patterns, axis=1)
        if self.settings.metric == "cosine":
            features, patterns = unit_length(features), unit_length(patterns)
        return np.einsum("ij,ij->i", features, patterns)


class Fdbd(Calibrator):
    """Liu and Qin 2024: the summed distance to the predicted class's boundaries, over the distance to the mean."""

    needs = frozenset({"features", "head"})

    class Settings(settings.Settings):
        distance_as_normalizer: bool = True
        """Divide by the distance to the memory's mean features. If false, by the length of the features."""

    def fit(self, memory: Memory) -> None:
        from scipy.spatial.distance import pdist, squareform

        self.weight_gaps = squareform(pdist(head_of(memory).weight))
        self.weight_gaps[self.weight_gaps == 0] = np.inf  # No boundary lies between classes with equal weights.
        self.origin = features_of(memory.responses).mean(axis=0) if self.settings.distance_as_normalizer else 0.0

    def score(self, responses: Responses) -> Floats:
        logits = responses.logits
        to_boundaries = (logits.max(axis=1, keepdims=True) - logits) / self.weight_gaps[logits.argmax(axis=1)]
        to_origin = np.sqrt(squared_lengths(features_of(responses) - self.origin))
        return to_boundaries.sum(axis=1) / np.maximum(to_origin, SHORTEST_LENGTH)


class Nci(Calibrator):
    """Liu and Qin 2025: the predicted class's weights along the centred features, plus a little of their L1 norm."""

    needs = frozenset({"features", "head"})

    class Settings(settings.Settings):
        alpha: float = Field(1e-4, ge=0)
        """The weight of the features' L1 norm."""

    def fit(self, memory: Memory) -> None:
        self.weight, self.mean = head_of(memory).weight, features_of(memory.responses).mean(axis=0)

    def score(self, responses: Responses) -> Floats:
        features, weights = features_of(responses), self.weight[responses.logits.argmax(axis=1)]
        alignment = np.einsum("ij,ij->i", weights, unit_length(features - self.mean))
        return alignment + self.settings.alpha * np.abs(features).sum(axis=1)
