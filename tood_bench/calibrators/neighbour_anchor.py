"""Robust Anchor joined with the likeness of an image's features to the memory. It is not from the TOOD paper."""

import numpy as np

from tood_bench.calibrators.base import Calibrator, features_of
from tood_bench.calibrators.covariance import NEGLIGIBLE_VARIANCE
from tood_bench.calibrators.neighbours import neighbours_within_class
from tood_bench.calibrators.numerics import class_means, unit_length
from tood_bench.calibrators.products import AffineMap, second_moments
from tood_bench.calibrators.tood import SMALLEST_SPREAD, RobustAnchor
from tood_bench.outputs import Floats, Memory, Responses

NEIGHBOURS = 3
_ROWS_AT_ONCE = 512


class NeighbourAnchor(Calibrator):
    """Robust Anchor plus the whitened cosine to the three nearest memory images, each in sds of the memory."""

    needs = frozenset({"features"})

    def fit(self, memory: Memory) -> None:
        images = len(memory.labels)
        self.neighbours = neighbours_within_class(memory, min(NEIGHBOURS, images - 1))
        self.anchor = RobustAnchor().fitted(memory)
        self.whitened = AffineMap(_whitening(memory).T)
        self.bank = self._embedded(memory.responses)
        self.cosines = AffineMap(self.bank)
        blocks = np.split(np.arange(images), range(_ROWS_AT_ONCE, images, _ROWS_AT_ONCE))
        own = np.array([self.anchor(memory.responses), np.concatenate([self._likeness_to_others(b) for b in blocks])])
        # Centring changes no ranking, but a threshold pools the scores of several fits.
        self.centres, self.spreads = own.mean(axis=1), np.maximum(own.std(axis=1), SMALLEST_SPREAD)

    def score(self, responses: Responses) -> Floats:
        likeness = self.cosines.largest(self._embedded(responses), self.neighbours).mean(axis=1)
        parts = np.column_stack([self.anchor.score(responses), likeness])
        return ((parts - self.centres) / self.spreads).sum(axis=1)

    def _embedded(self, responses: Responses) -> Floats:
        return unit_length(self.whitened(unit_length(features_of(responses))))

    def _likeness_to_others(self, rows: np.ndarray) -> Floats:
        cosines = self.cosines(self.bank[rows])
        cosines[np.arange(len(rows)), rows] = -np.inf
        return np.partition(cosines, -self.neighbours, axis=1)[:, -self.neighbours :].mean(axis=1)


def _whitening(memory: Memory) -> Floats:
    """Makes the spread of unit-length features around their class means round."""
    from sklearn.covariance import ledoit_wolf_shrinkage, shrunk_covariance

    features = unit_length(features_of(memory.responses))
    residuals = features - class_means(features, memory.labels, len(memory.task_of_class))[memory.labels]
    if not residuals.any():
        return np.eye(features.shape[1])
    shrinkage = ledoit_wolf_shrinkage(residuals, assume_centered=True)
    variances, axes = np.linalg.eigh(shrunk_covariance(second_moments(residuals), shrinkage))
    return axes / np.sqrt(np.maximum(variances, NEGLIGIBLE_VARIANCE * variances[-1]))
