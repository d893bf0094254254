"""Scores of how familiar a row is. Their signature gives them no target, and no test rows to fit on."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from tood_bench import settings
from tood_bench.calibrators import Memory, Responses
from tood_bench.calibrators.neighbours import KernelDensity
from tood_bench.metrics import mahalanobis_distance
from tood_bench.outputs import Floats
from tood_bench.regression.splits import Prediction

DISTANCES_AT_ONCE = 2**21


class Detector(ABC):
    Settings: ClassVar[type[settings.Settings]] = settings.Settings

    def __init__(self, given: Any, training: Floats) -> None:
        self.settings, self.training = given, training

    @abstractmethod
    def score(self, x: Floats, prediction: Prediction) -> Floats:
        """Higher means more familiar."""


class Uncertainty(Detector):
    """Minus the method's own uncertainty."""

    def score(self, x: Floats, prediction: Prediction) -> Floats:
        return -prediction.uncertainty


class Mahalanobis(Detector):
    """Minus the Mahalanobis distance of the features from the training rows."""

    def score(self, x: Floats, prediction: Prediction) -> Floats:
        return -mahalanobis_distance(self.training, x)


class Density(Detector):
    """The log density of the standardised features under a Gaussian kernel on each training row."""

    Settings = KernelDensity.Settings

    def score(self, x: Floats, prediction: Prediction) -> Floats:
        # To the image detector, a table is a memory of one class.
        one_class = np.zeros(len(self.training), dtype=np.int64)
        memory = Memory(_as_responses(self.training), one_class, one_class[:1])
        density = KernelDensity(**self.settings.model_dump()).fitted(memory)
        step = max(1, DISTANCES_AT_ONCE // len(self.training))
        return np.concatenate([density(_as_responses(x[start : start + step])) for start in range(0, len(x), step)])


def _as_responses(x: Floats) -> Responses:
    return Responses(np.zeros((len(x), 1)), x)
