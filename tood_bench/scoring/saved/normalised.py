"""Recognises logits that were normalised image by image.

That erases the level of an image's logits, which is all that Energy reads, and any calibration then seems a gain.
"""

import numpy as np

from tood_bench.calibrators.numerics import logsumexp
from tood_bench.outputs import Floats
from tood_bench.scoring.saved.sampling import evenly, resolution

SAMPLED_ROWS = 1000
FEWEST_ROWS = 10
"""Fewer can agree in a statistic, or fall in a range, by chance."""


def softmax_sign(logits: Floats) -> str | None:
    """What proves that these are not logits, as the end of a sentence."""
    sample = _sample(logits)
    if sample.shape[1] < 2 or (len(sample) > 1 and not np.ptp(sample, axis=0).any()):
        return None
    if sample.max() <= 1e-3 and np.abs(logsumexp(sample)).max() < 0.02:
        return "holds log-softmax values: the exponentials of each row sum to 1"
    if sample.min() >= 0 and np.abs(sample.sum(axis=1) - 1).max() < 0.01:
        return "holds softmax probabilities: each row sums to 1"
    return None


def normalising_sign(logits: Floats) -> str | None:
    """What suggests it. An unusual head can give the same sign."""
    sample = _sample(logits)
    sample = sample[:, np.ptp(sample, axis=0) > 0]  # A masked column would be every row's extreme.
    if len(sample) < FEWEST_ROWS or not sample.size:
        return None
    if sample.min() >= 0 and sample.max() <= 1:
        return "lies wholly between 0 and 1, as probabilities from a sigmoid or a softmax do"
    if sample.max() <= 0 and np.quantile(sample.max(axis=1), 0.9) > -0.01 * _spread(sample):
        return "crowds up against 0 from below, as logarithms of probabilities or logits less their largest do"
    if statistic := _constant_statistic(sample):
        return f"was normalised row by row, much as a softmax does: every row has the same {statistic}"
    return None


def _sample(logits: Floats) -> Floats:
    sample = logits[evenly(len(logits), SAMPLED_ROWS)]
    return sample[:, np.isfinite(sample).all(axis=0)].astype(np.float64)


def _spread(sample: Floats) -> float:
    return float(np.median(sample.std(axis=0)))


def _constant_statistic(sample: Floats) -> str | None:
    classes = sample.shape[1]
    rounding = resolution(sample) * np.sqrt(np.mean(sample**2))
    if classes < 2 or rounding > 0.05 * _spread(sample):  # Then any statistic could seem constant.
        return None
    statistics = {
        "length": np.sqrt(np.mean(sample**2, axis=1)),
        "sum of magnitudes": np.abs(sample).mean(axis=1),
        "standard deviation": sample.std(axis=1),
        "logsumexp": logsumexp(sample),
        "largest value": sample.max(axis=1),
        "smallest value": sample.min(axis=1),
    }
    if classes > 2:  # Weight decay takes a head of two classes to (z, -z) by itself.
        statistics["sum"] = sample.sum(axis=1) / np.sqrt(classes)
    return next((name for name, values in statistics.items() if values.std() < rounding / 2), None)
