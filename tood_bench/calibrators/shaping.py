"""Detectors that reshape the features or the head, and then take the energy."""

from typing import Annotated

import numpy as np
from pydantic import Field

from tood_bench import settings
from tood_bench.calibrators.base import FeatureCalibrator, PremiseError, features_of, head_of
from tood_bench.calibrators.numerics import logsumexp
from tood_bench.calibrators.premises import (
    require_few_negative_features,
    require_positive_feature_sums,
    require_uncentred_features,
)
from tood_bench.calibrators.products import AffineMap
from tood_bench.calibrators.tensors import tensor
from tood_bench.errors import UserError
from tood_bench.outputs import Floats, Integers, Memory, Responses

# From 1, so that a fraction such as 0.9 is refused and not read as 0.9%.
Percentile = Annotated[float, Field(ge=1, lt=100)]


class Shaping(FeatureCalibrator):
    needs = frozenset({"features", "head"})

    def fit(self, memory: Memory) -> None:
        head = head_of(memory)
        self.head = AffineMap(head.weight, head.bias)

    def shaped(self, features: Floats) -> Floats:
        return features

    def score_features(self, features: Floats) -> Floats:
        return logsumexp(self.head(self.shaped(features)))


class ReAct(Shaping):
    """Sun, Guo and Li 2021: the energy once unusually large features are clipped."""

    class Settings(settings.Settings):
        percentile: Percentile = 90
        """The percentile of all the memory's features at which to clip."""

    def fit(self, memory: Memory) -> None:
        super().fit(memory)
        features = features_of(memory.responses)
        self.ceiling = float(np.percentile(features, self.settings.percentile))
        if (features.min(axis=0) >= self.ceiling).all():
            raise PremiseError(
                f"The features are so sparse that clipping them at percentile {self.settings.percentile:g}, "
                f"which is {self.ceiling:g}, makes all calibration images alike. Raise the percentile."
            )

    def shaped(self, features: Floats) -> Floats:
        return np.minimum(features, self.ceiling)


class Pruning(Shaping):
    """Sets each image's largest features apart from those below its `percentile`."""

    def fit(self, memory: Memory) -> None:
        super().fit(memory)
        width, percentile = features_of(memory.responses).shape[1], self.settings.percentile
        self.pruned = round(width * percentile / 100)  # As OpenOOD rounds it.
        if self.pruned == width:
            raise UserError(f"A percentile of {percentile:g} leaves none of the {width} features.")


class Ash(Pruning):
    """Djurisic et al. 2023 (ASH-B): the energy once an image's largest features share the sum of all equally."""

    class Settings(settings.Settings):
        percentile: Percentile = 90
        """The share of each image's features that become zero."""

    def check_premise(self, remembered: Responses) -> None:
        require_positive_feature_sums(remembered)

    def shaped(self, features: Floats) -> Floats:
        largest = _largest_columns(features, features.shape[1] - self.pruned)
        levelled = np.zeros_like(features)
        np.put_along_axis(levelled, largest, features.sum(axis=1, keepdims=True) / largest.shape[1], axis=1)
        return levelled


class Scale(Pruning):
    """Xu et al. 2024: the energy of the features times exp(their sum over the sum of the largest)."""

    class Settings(settings.Settings):
        percentile: Percentile = 85
        """The share of each image's features that are not among its largest."""

    def check_premise(self, remembered: Responses) -> None:
        require_few_negative_features(remembered)

    def shaped(self, features: Floats) -> Floats:
        largest = np.partition(features, self.pruned, axis=1)[:, self.pruned :].sum(axis=1)
        # The factor is bounded only if the largest features have a positive sum. Other images stay unscaled.
        exponents = np.divide(features.sum(axis=1), largest, out=np.zeros(len(features)), where=largest > 0)
        return features * np.exp(exponents)[:, None]


class Dice(Shaping):
    """Sun and Li 2022: the energy from only those weights that contribute most on the memory."""

    class Settings(settings.Settings):
        p: Percentile = 90
        """The share of the head's weights that become zero."""

    def check_premise(self, remembered: Responses) -> None:
        require_few_negative_features(remembered)
        require_uncentred_features(remembered)

    def fit(self, memory: Memory) -> None:
        head = head_of(memory)
        contributions = head.weight * features_of(memory.responses).mean(axis=0)
        self.head = AffineMap(head.weight * (contributions > np.percentile(contributions, self.settings.p)), head.bias)


def _largest_columns(features: Floats, count: int) -> Integers:
    columns = np.argpartition(features, -count, axis=1)[:, -count:]
    least = np.take_along_axis(features, columns[:, :1], axis=1)
    # Which of two equal features is kept changes the score, so torch breaks ties, as it does in OpenOOD.
    if (tied := (features >= least).sum(axis=1) > count).any():
        columns[tied] = tensor(features[tied]).topk(count).indices.numpy()
    return columns
