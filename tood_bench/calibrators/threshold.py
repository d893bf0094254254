"""Thresholds from the calibration memory, with no image scored by a calibrator that was fitted on it."""

import math

import numpy as np

from tood_bench.calibrators.base import Calibrator
from tood_bench.errors import UserError
from tood_bench.outputs import Floats, Memory
from tood_bench.shares import exact_share

FOLDS = 5


def cross_fitted_scores(calibrator: Calibrator, memory: Memory) -> Floats:
    """Each memory image's score from a fit on the other folds. Every fold has its share of each class."""
    calibrator, labels = calibrator.for_folds_of(memory), np.asarray(memory.labels)
    by_task_and_class = np.lexsort((labels, np.asarray(memory.task_of_class)[labels]))
    scores = np.empty(len(labels))
    for fold in range(min(FOLDS, len(labels))):
        held_out = by_task_and_class[fold::FOLDS]
        rest = np.setdiff1d(by_task_and_class, held_out)
        try:
            scores[held_out] = calibrator.fitted(memory.take(rest))(memory.responses.take(held_out))
        except UserError as error:
            raise type(error)(
                f"{error} (For a threshold, it is fitted on {len(rest)} of {len(labels)} images.)"
            ) from None
    return scores


def acceptance_threshold(scores: Floats, accepted: float = 0.95) -> float:
    """The threshold that a new ID score reaches with a probability of `accepted` or more.

    It is the floor((1 - accepted)(n + 1))-th lowest of n cross-fitted scores, and minus infinity if n is too small.
    """
    if not 0 < accepted < 1:
        raise UserError(f"The accepted share must lie between 0 and 1, not {accepted}.")
    if not np.isfinite(scores).all():
        raise UserError("Some cross-fitted scores of the calibration memory are NaN or infinite.")
    rank = math.floor((1 - exact_share(accepted)) * (len(scores) + 1))
    return float(np.sort(scores)[rank - 1]) if rank else -math.inf


def fitted_threshold(fitted: Calibrator, accepted: float = 0.95) -> float:
    """The score from which to accept an image, so that about this share of new ID images passes."""
    return acceptance_threshold(cross_fitted_scores(fitted, fitted.fitted_on()), accepted)
