"""How well a score tells ID from OOD, in percent and by OpenOOD 1.5's conventions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tood_bench.metrics.arrays import finite_vector
from tood_bench.outputs import Floats, Integers


class Detection(NamedTuple):
    auroc: float
    fpr95: float
    """OOD is positive: the share of ID that is rejected once 95% of OOD is caught."""
    aupr_in: float
    aupr_out: float


def detection(id_scores: ArrayLike, ood_scores: ArrayLike) -> Detection:
    """AUROC, FPR@95 and both AUPRs of ID scores against OOD scores."""
    return OodScores(ood_scores).against(id_scores)


def fpr95_id_positive(id_scores: ArrayLike, ood_scores: ArrayLike) -> float:
    """The other FPR@95, of OpenOOD 1.0 and many papers: the share of OOD accepted once 95% of ID is."""
    return detection(-finite_vector(ood_scores, "OOD scores"), -finite_vector(id_scores, "ID scores")).fpr95


class OodScores:
    """One OOD set's scores, sorted once and then compared with any number of tasks."""

    def __init__(self, scores: ArrayLike) -> None:
        self._values, self._counts = np.unique(finite_vector(scores, "OOD scores"), return_counts=True)
        self._below = np.concatenate([[0], self._counts.cumsum()])
        self._size = int(self._below[-1])

    def auroc(self, id_scores: ArrayLike) -> float:
        values = np.sort(finite_vector(id_scores, "ID scores"))
        left, right = self._places(values)
        return float(50 * (self._below[left] + self._below[right]).mean() / self._size)

    def against(self, id_scores: ArrayLike) -> Detection:
        values, counts = np.unique(finite_vector(id_scores, "ID scores"), return_counts=True)
        size = int(counts.sum())
        left, right = self._places(values)
        ood_below, ood_up_to = self._below[left], self._below[right]
        id_below, id_up_to = (self._id_counts_before(places, counts) for places in (right, left))
        return Detection(
            auroc=float(50 * (counts @ (ood_below + ood_up_to)) / (size * self._size)),
            fpr95=100 * self._rejected_at_95(values, counts, id_below, id_up_to) / size,
            aupr_in=_pr_area(counts[::-1], (self._size - ood_up_to)[::-1], (self._size - ood_below)[::-1]),
            aupr_out=_pr_area(self._counts, id_below, id_up_to),
        )

    def _places(self, values: Floats) -> tuple[Integers, Integers]:
        return np.searchsorted(self._values, values, "left"), np.searchsorted(self._values, values, "right")

    def _id_counts_before(self, places: Integers, counts: Integers) -> Integers:
        """For each distinct OOD score, how many ID scores were placed at or before it."""
        return np.repeat(np.concatenate([[0], counts.cumsum()]), np.diff(places, prepend=0, append=len(self._values)))

    def _rejected_at_95(self, values: Floats, counts: Integers, id_below: Integers, id_up_to: Integers) -> int:
        point = int(np.searchsorted(self._below[1:] / self._size, 0.95))
        is_first = point == 0 and id_below[0] == 0
        if is_first or id_below[point] == id_up_to[point]:
            return int(id_up_to[point])
        # OpenOOD's ROC curve drops collinear points, so a run of equal ties counts to its end.
        merged = np.union1d(values, self._values)
        steps = np.zeros((len(merged), 2), dtype=np.int64)
        steps[np.searchsorted(merged, values), 0] = counts
        steps[np.searchsorted(merged, self._values), 1] = self._counts
        start = int(np.searchsorted(merged, self._values[point]))
        turns = np.flatnonzero((steps[start:] != steps[start]).any(axis=1))
        return int(steps[: start + turns[0] if len(turns) else None, 0].sum())


def _pr_area(positives: Integers, negatives_before: Integers, negatives_through: Integers) -> float:
    """The trapezoid area under a precision-recall curve, from each threshold at which recall grows."""
    through = positives.cumsum(dtype=np.float64)
    before = through - positives
    flagged_before = before + negatives_before
    if flagged_before[0] == 0:  # The curve starts at a precision of 1.
        before[0] = flagged_before[0] = 1
    heights = before / flagged_before + through / (through + negatives_through)
    return float(50 * (positives * heights).sum() / through[-1])
