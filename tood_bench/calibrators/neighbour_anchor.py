"""Robust Anchor joined with the likeness of an image's features to the memory. It is not from the TOOD paper."""

import numpy as np

from tood_bench.calibrators.base import Calibrator
from tood_bench.calibrators.likeness import NEIGHBOURS, Likeness, Whitening
from tood_bench.calibrators.neighbours import neighbours_within_class
from tood_bench.calibrators.tood import SMALLEST_SPREAD, RobustAnchor
from tood_bench.outputs import Floats, Memory, Responses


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
