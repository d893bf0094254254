"""Detectors that reshape the features or the head, and then take the energy."""

from typing import Annotated

import numpy as np
from pydantic import Field

from tood_bench import settings
from tood_bench.calibrators.base import FeatureCalibrator, features_of, head_of
from tood_bench.calibrators.numerics import logsumexp
from tood_bench.calibrators.tensors import array, familiarity, tensor, tensor_head
from tood_bench.errors import UserError
from tood_bench.outputs import Floats, Head, Memory

# From 1, so that a fraction such as 0.9 is refused and not read as 0.9%.
Percentile = Annotated[float, Field(ge=1, lt=100)]


class ReAct(FeatureCalibrator):
    """Sun, Guo and Li 2021: the energy once unusually large features are clipped."""

    needs = frozenset({"features", "head"})

    class Settings(settings.Settings):
        percentile: Percentile = 90
        """The percentile of all the memory's features at which to clip."""

    def fit(self, memory: Memory) -> None:
        from pytorch_ood import detector

        self.detector = detector.ReAct(None, tensor_head(head_of(memory)), percentile=self.settings.percentile / 100)
        self.detector.fit_feature_maps(tensor(features_of(memory.responses)), tensor(memory.labels))

    def score_features(self, features: Floats) -> Floats:
        return familiarity(self.detector.predict_feature_maps(tensor(features)))


class Ash(FeatureCalibrator):
    """Djurisic et al. 2023 (ASH-B): the energy once an image's largest features share the sum of all equally."""

    needs = frozenset({"features", "head"})

    class Settings(settings.Settings):
        percentile: Percentile = 90
        """The share of each image's features that become zero."""

    def fit(self, memory: Memory) -> None:
        from pytorch_ood.detector import ASH

        head = head_of(memory)
        share = _pruned(self.settings.percentile, head) / head.weight.shape[1]
        self.detector = ASH(None, tensor_head(head), "ash-b", share)

    def score_features(self, features: Floats) -> Floats:
        return familiarity(self.detector.predict_feature_maps(tensor(features[:, :, None, None])))


class Scale(FeatureCalibrator):
    """Xu et al. 2024: the energy of the features times exp(their sum over the sum of the largest)."""

    needs = frozenset({"features", "head"})

    class Settings(settings.Settings):
        percentile: Percentile = 85
        """The share of each image's features that are not among its largest."""

    def fit(self, memory: Memory) -> None:
        from pytorch_ood.detector import SCALE

        self.head = head_of(memory)
        self.pruned = _pruned(self.settings.percentile, self.head)
        self.detector = SCALE(None, tensor_head(self.head), self.pruned / self.head.weight.shape[1])

    def score_features(self, features: Floats) -> Floats:
        scores = familiarity(self.detector.predict_feature_maps(tensor(features[:, :, None, None])))
        # The factor is bounded only if the largest features have a positive sum. Other images stay unscaled.
        unscaled = np.partition(features, self.pruned, axis=1)[:, self.pruned :].sum(axis=1) <= 0
        scores[unscaled] = logsumexp(self.head(features[unscaled]))
        return scores


class Dice(FeatureCalibrator):
    """Sun and Li 2022: the energy from only those weights that contribute most on the memory."""

    needs = frozenset({"features", "head"})

    class Settings(settings.Settings):
        p: Percentile = 90
        """The share of the head's weights that become zero."""

    def fit(self, memory: Memory) -> None:
        from pytorch_ood.detector import DICE

        head = head_of(memory)
        detector = DICE(None, tensor(head.weight), tensor(head.bias), self.settings.p / 100)
        detector.fit_features(tensor(features_of(memory.responses)), tensor(memory.labels))
        # Its own scoring would hold images × classes × features numbers at once.
        self.sparse_head = Head(array(detector.masked_w), head.bias)

    def score_features(self, features: Floats) -> Floats:
        return logsumexp(self.sparse_head(features))


def _pruned(percentile: float, head: Head) -> int:
    """How many features lie below the percentile, rounded as OpenOOD rounds it."""
    width = head.weight.shape[1]
    pruned = round(width * percentile / 100)
    if pruned == width:
        raise UserError(f"A percentile of {percentile:g} leaves none of the {width} features.")
    return pruned
