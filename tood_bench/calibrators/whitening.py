"""The space in which our own scores take cosines between features."""

import numpy as np

from tood_bench.calibrators.base import features_of
from tood_bench.calibrators.covariance import NEGLIGIBLE_VARIANCE
from tood_bench.calibrators.numerics import class_means, unit_length
from tood_bench.calibrators.products import AffineMap, second_moments
from tood_bench.outputs import Floats, Memory, Responses


class Whitening:
    """Makes the spread of unit-length features around their class means round, and gives them length 1 again."""

    def __init__(self, memory: Memory) -> None:
        self.map = AffineMap(_whitening(memory).T)

    def __call__(self, responses: Responses) -> Floats:
        return unit_length(self.map(unit_length(features_of(responses))))


def _whitening(memory: Memory) -> Floats:
    from sklearn.covariance import ledoit_wolf_shrinkage, shrunk_covariance

    features = unit_length(features_of(memory.responses))
    residuals = features - class_means(features, memory.labels, len(memory.task_of_class))[memory.labels]
    if not residuals.any():
        return np.eye(features.shape[1])
    shrinkage = ledoit_wolf_shrinkage(residuals, assume_centered=True)
    variances, axes = np.linalg.eigh(shrunk_covariance(second_moments(residuals), shrinkage))
    return axes / np.sqrt(np.maximum(variances, NEGLIGIBLE_VARIANCE * variances[-1]))
