"""Robust Anchor joined with the likeness of an image's features to the memory. It is not from the TOOD paper."""

import numpy as np

from tood_bench.calibrators.base import Calibrator
from tood_bench.calibrators.neighbours import neighbours_within_class
from tood_bench.calibrators.products import AffineMap
from tood_bench.calibrators.tood import SMALLEST_SPREAD, RobustAnchor
from tood_bench.calibrators.whitening import Whitening
from tood_bench.outputs import Floats, Memory, Responses

NEIGHBOURS = 3
_ROWS_AT_ONCE = 512


class NeighbourAnchor(Calibrator):
    """Robust Anchor plus the whitened cosine to the three nearest memory images, each in sds of the memory."""

    needs = frozenset({"features"})

    def fit(self, memory: Memory) -> None:
        self.anchor, self.whitened = RobustAnchor().fitted(memory), Whitening(memory)
        self.likeness = Likeness(self.whitened(memory.responses), neighbours_within_class(memory, NEIGHBOURS))
        own = np.array([self.anchor(memory.responses), self.likeness.of_the_bank()])
        # Centring changes no ranking, but a threshold pools the scores of several fits.
        self.centres, self.spreads = own.mean(axis=1), np.maximum(own.std(axis=1), SMALLEST_SPREAD)

    def score(self, responses: Responses) -> Floats:
        parts = np.column_stack([self.anchor.score(responses), self.likeness(self.whitened(responses))])
        return ((parts - self.centres) / self.spreads).sum(axis=1)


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
