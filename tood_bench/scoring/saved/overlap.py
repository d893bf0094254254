"""Finds images that two sets share, by their logits."""

import itertools

import numpy as np
from scipy.spatial.distance import cdist

from tood_bench.errors import UserError
from tood_bench.outputs import Floats, Outputs
from tood_bench.scoring.saved.sampling import FLOAT32, evenly, resolution

LARGEST_SHARE = 0.2
"""Of the smaller set. Real data sets have a few duplicates, which are only counted."""
COMPARED_COLUMNS = 16
SEARCHED_ROWS = 128


def count_duplicates(outputs: Outputs) -> dict[str, int]:
    """For each pair of sets that must be apart, the few images that they share. Many are refused."""
    columns = evenly(len(outputs.memory.task_of_class), COMPARED_COLUMNS)
    known = [
        _Rows("the calibration memory", outputs.memory.responses.logits[:, columns]),
        _Rows("the test set", outputs.test.logits[:, columns]),
    ]
    ood = [_Rows(f"the OOD set {each.name}", each.responses.logits[:, columns]) for each in outputs.ood]
    counts = {}
    for first, second in [known, *itertools.product(ood, known)]:
        smaller, larger = sorted((first, second), key=lambda each: len(each.distinct))
        size, identical = len(smaller.distinct), _identical(smaller, larger)
        shared = max(identical, round(size * _recomputed_share(smaller, larger)))
        if shared > max(LARGEST_SHARE * size, min(5, size / 2), 2):
            raise UserError(
                f"{100 * shared / size:.0f}% of {smaller.name} is also in {larger.name}: those images have the same "
                "logits. The memory, the test set and the OOD sets need images of their own."
            )
        # In half precision, a few images agree in a few logits by chance.
        if identical and (len(columns) > 3 or max(first.resolution, second.resolution) == FLOAT32):
            counts[f"{first.name} and {second.name}"] = identical
    return counts


class _Rows:
    def __init__(self, name: str, logits: Floats) -> None:
        self.name, self.resolution = name, resolution(logits)
        # Distinct rows, since a network whose units are all off answers many images alike.
        self.distinct = {row.tobytes(): row for row in logits.astype(np.float64)}
        self.values = np.array(list(self.distinct.values()))
        self.repeats_by_chance = self.resolution > FLOAT32 and len(self.distinct) < 0.99 * len(logits)


def _identical(smaller: _Rows, larger: _Rows) -> int:
    """A few columns in half precision can agree by chance. Then only equal sets say anything."""
    if larger.repeats_by_chance and smaller.distinct.keys() != larger.distinct.keys():
        return 0
    return len(smaller.distinct.keys() & larger.distinct.keys())


def _recomputed_share(smaller: _Rows, larger: _Rows) -> float:
    """Another batch size or precision moves an image's logits, but far less than the way to any other image's."""
    if len(larger.values) < 2:
        return 0.0
    rows = smaller.values[evenly(len(smaller.values), SEARCHED_ROWS)]
    nearest, second = np.partition(cdist(rows, larger.values), 1, axis=1)[:, :2].T
    lengths = np.linalg.norm(rows, axis=1)
    rounding = max(smaller.resolution, larger.resolution) * lengths / 4
    lead = 20 if rows.shape[1] > 2 else 200  # Two logits lie nearly on a line, where chance brings close neighbours.
    return float(np.mean((nearest < 0.02 * lengths) & (second > lead * np.maximum(nearest, rounding))))
