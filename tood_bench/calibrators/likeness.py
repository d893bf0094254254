"""How like the memory's images an image is: cosines between whitened features."""

import numpy as np

from tood_bench.calibrators.base import features_of
from tood_bench.calibrators.covariance import NEGLIGIBLE_VARIANCE
from tood_bench.calibrators.numerics import class_means, unit_length
from tood_bench.calibrators.products import AffineMap, second_moments
from tood_bench.outputs import Floats, Memory, Responses

NEIGHBOURS = 3
_ROWS_AT_ONCE = 512


class Whitening:
    """Makes the spread of unit-length features around their class means round, and gives them length 1 again."""

    def __init__(self, memory: Memory) -> None:
        self.map = AffineMap(_whitening(memory).T)

    def __call__(self, responses: Responses) -> Floats:
        return unit_length(self.map(unit_length(features_of(responses))))


class Likeness:
    """The mean of the largest cosines to a bank of unit vectors."""

    def __init__(self, bank: Floats, neighbours: int) -> None:
        self.bank, self.cosines, self.neighbours = bank, AffineMap(bank), min(neighbours, len(bank) - 1)

    def __call__(self, rows: Floats) -> Floats:
        return self.cosines.largest(rows, self.neighbours).mean(axis=1)

    def of_the_bank(self) -> Floats:
        """No image counts as its own neighbour."""
        blocks = np.split(np.arange(len(self.bank)), range(_ROWS_AT_ONCE, len(self.bank), _ROWS_AT_ONCE))
        return np.concatenate([self._to_others(rows) for rows in blocks])

    def _to_others(self, rows: np.ndarray) -> Floats:
        cosines = self.cosines(self.bank[rows])
        cosines[np.arange(len(rows)), rows] = -np.inf
        return np.partition(cosines, -self.neighbours, axis=1)[:, -self.neighbours :].mean(axis=1)


def _whitening(memory: Memory) -> Floats:
    from sklearn.covariance import ledoit_wolf_shrinkage, shrunk_covariance

    features = unit_length(features_of(memory.responses))
    residuals = features - class_means(features, memory.labels, len(memory.task_of_class))[memory.labels]
    if not residuals.any():
        return np.eye(features.shape[1])
    shrinkage = ledoit_wolf_shrinkage(residuals, assume_centered=True)
    variances, axes = np.linalg.eigh(shrunk_covariance(second_moments(residuals), shrinkage))
    return axes / np.sqrt(np.maximum(variances, NEGLIGIBLE_VARIANCE * variances[-1]))
