"""TOOD's calibration of each task, for the likeness of features too. It is not from the TOOD paper."""

import numpy as np

from tood_bench.calibrators.base import Calibrator
from tood_bench.calibrators.likeness import NEIGHBOURS, Likeness, Whitening
from tood_bench.calibrators.neighbours import neighbours_within_class
from tood_bench.calibrators.tood import SMALLEST_SPREAD, ZNorm, best_with_margin
from tood_bench.outputs import Floats, Memory, Responses


class TaskLikeness(Calibrator):
    """For each task, its energy plus the likeness to its memory images, each in sds of that task's own images."""

    needs = frozenset({"features"})

    def fit(self, memory: Memory) -> None:
        self.energies, self.whitened = ZNorm().fitted(memory), Whitening(memory)
        bank, neighbours = self.whitened(memory.responses), neighbours_within_class(memory, NEIGHBOURS)
        self.likenesses = [Likeness(bank[np.isin(memory.labels, its)], neighbours) for its in self.energies.columns]
        own = [likeness.of_the_bank() for likeness in self.likenesses]
        self.scales = [(each.mean(), max(each.std(), SMALLEST_SPREAD)) for each in own]

    def score(self, responses: Responses) -> Floats:
        rows = self.whitened(responses)
        tasks = zip(self.energies.standardised(responses), self.likenesses, self.scales, strict=True)
        joined = (energy + (likeness(rows) - mean) / sd for energy, likeness, (mean, sd) in tasks)
        return best_with_margin(joined, self.energies.settings.margin)
