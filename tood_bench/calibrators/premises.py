"""What some detectors assume of a model's outputs. Outside it they would rank backward or by chance.

Each is judged on the memory alone: OOD images may well have negative logits, and must still be scored.
"""

import numpy as np

from tood_bench.calibrators.base import PremiseError, features_of
from tood_bench.calibrators.numerics import logsumexp, squared_lengths
from tood_bench.outputs import Floats, Responses

_UNDERFLOWING_LEAD = 700  # exp(-700) is near the smallest float64.
_ROUNDING_OF_LOG_PROBABILITIES = 1e-3


def require_raw_logits(remembered: Responses) -> None:
    logits = remembered.logits
    if logits.shape[1] > 1 and (np.abs(logsumexp(logits)) < _ROUNDING_OF_LOG_PROBABILITIES).all():
        raise PremiseError(
            "It needs raw logits, but these are log-probabilities: every calibration image has an energy of 0."
        )


def require_positive_largest_logits(remembered: Responses) -> None:
    if (mean := remembered.logits.max(axis=1).mean()) <= 0:
        raise PremiseError(
            f"It needs positive logits, but the calibration images' largest logit is {mean:.3g} on average. "
            "That weighs the residual, and a negative weight would make unusual features look familiar."
        )


def require_positive_energies(remembered: Responses) -> None:
    if (share := np.mean(logsumexp(remembered.logits) <= 0)) >= 1 / 2:
        raise PremiseError(
            f"It needs positive energies, but the logits of {share:.0%} of the calibration images give a negative one. "
            "It multiplies energies, so it would rank backward."
        )


def require_unsaturated_softmax(logits: Floats) -> None:
    if logits.shape[1] < 2:
        return
    second, first = np.partition(logits, -2, axis=1)[:, -2:].T
    if (lead := np.median(first - second)) > _UNDERFLOWING_LEAD:
        raise PremiseError(
            f"The logits are too large for a softmax: the largest leads by {lead:,.0f} in the median calibration "
            "image, so the other probabilities round to 0 and the scores tie."
        )


def require_positive_feature_sums(remembered: Responses) -> None:
    if (share := np.mean(features_of(remembered).sum(axis=1) < 0)) > 1 / 4:
        raise PremiseError(
            f"It needs features with a positive sum, but the sum is negative in {share:.0%} of the calibration images. "
            "It gives that sum to the largest features, which turns their evidence around."
        )


def require_few_negative_features(remembered: Responses) -> None:
    features = features_of(remembered)
    if (share := np.mean(features.sum(axis=1) < -np.abs(features).sum(axis=1) / 2)) > 1 / 2:
        raise PremiseError(
            "It takes large positive features for strong evidence, "
            f"but negative ones outweigh them threefold in {share:.0%} of the calibration images."
        )


def require_uncentred_features(remembered: Responses) -> None:
    features = features_of(remembered)
    sampling_error = features.var(axis=0).sum() / len(features)
    if features.min() < 0 and squared_lengths(features.mean(axis=0, keepdims=True))[0] < 2 * sampling_error:
        raise PremiseError(
            "It picks weights by the mean features, but positive and negative features cancel in the calibration "
            "images: their mean is 0 within its sampling error, so the pick would be chance."
        )
