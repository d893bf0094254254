import math

import numpy as np
import pytest

from tood_bench.errors import UserError
from tood_bench.metrics import conformal_quantile, prediction_sets


@pytest.mark.parametrize(
    ("size", "alpha", "rank"), [(48, 0.1, 45), (9, 0.1, 9), (8, 0.1, math.inf), (99, 0.45, 55), (9, 0.7, 3)]
)
def test_the_rank_has_the_finite_sample_correction(size, alpha, rank):
    assert conformal_quantile(np.arange(size, 0, -1), alpha) == rank


@pytest.mark.parametrize("levels", [3, 10**9])
def test_a_left_out_point_is_covered_often_enough(levels):
    random = np.random.default_rng(0)
    for size, percent in zip(random.integers(2, 40, size=40), random.integers(1, 60, size=40), strict=True):
        scores = random.integers(levels, size=size)
        covered = sum(scores[i] <= conformal_quantile(np.delete(scores, i), percent / 100) for i in range(size))
        assert 100 * covered >= (100 - percent) * size
        if len(set(scores)) == size:
            assert 100 * (covered - 1) < (100 - percent) * size


def test_sets_hold_the_classes_as_likely_as_the_quantile():
    known = [[0.9, 0.1], [0.7, 0.3], [0.4, 0.6]]
    sets = prediction_sets(known, [0, 1, 1], [[0.3, 0.7], [0.29, 0.71]], alpha=0.25)
    assert sets.tolist() == [[True, True], [False, True]]
    assert prediction_sets(known, [0, 1, 1], [[0.0, 1.0]]).all()


def test_tiny_probabilities_stay_apart():
    assert prediction_sets([[1e-20, 1.0]], [0], [[1e-30, 1.0]], alpha=0.5).tolist() == [[False, True]]


@pytest.mark.parametrize(
    ("labels", "probabilities", "message"),
    [
        ([0, -1], [[0.5, 0.5]], "integers from 0 to 1"),
        ([0], [[0.5, 0.5]], "shapes"),
        ([0, 1], [[0.2, 0.3, 0.5]], "shapes"),
        ([0, 1], [[np.nan, 0.5]], "NaN"),
    ],
)
def test_bad_input_is_refused(labels, probabilities, message):
    with pytest.raises(UserError, match=message):
        prediction_sets([[0.9, 0.1], [0.2, 0.8]], labels, probabilities)


def test_alpha_is_a_fraction():
    with pytest.raises(UserError, match="between 0 and 1"):
        conformal_quantile([1, 2], 10)
