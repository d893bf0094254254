import math

import numpy as np
import pytest

from tood_bench.calibrators import (
    Calibrator,
    Memory,
    Responses,
    acceptance_threshold,
    calibrator,
    cross_fitted_scores,
    fitted_threshold,
)
from tood_bench.errors import UserError


def test_each_image_is_scored_by_a_fit_on_the_other_folds_share_of_its_class():
    class Witness(Calibrator):
        def fit(self, memory):
            self.seen, self.fewest = memory.responses.logits[:, 0], np.bincount(memory.labels).min()

        def score(self, responses):
            return np.where(np.isin(responses.logits[:, 0], self.seen), -1, 100 * self.fewest + responses.logits[:, 0])

    labels = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], 10))
    memory = Memory(Responses(np.arange(30.0)[:, None] * np.ones(3)), labels, np.array([1, 0, 1]))
    np.testing.assert_array_equal(cross_fitted_scores(Witness(), memory), 800 + np.arange(30))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("mds", {}),
        ("knn", {"k": 1}),
        ("kde", {}),
        ("robust_anchor", {}),
        ("neighbour_anchor", {}),
        ("task_likeness", {}),
    ],
)
def test_new_images_pass_where_a_threshold_from_the_fitted_images_may_reject_them(world, name, settings):
    data = world(per_class=40)
    fitted = calibrator(name, **settings).fitted(data.memory)
    threshold = fitted_threshold(fitted, 0.9)
    assert 0.85 <= np.mean(fitted(data.test) >= threshold) < 0.99
    assert np.mean(fitted(data.ood) >= threshold) < 0.05


@pytest.mark.parametrize(
    ("count", "accepted", "expected"), [(99, 0.95, 5), (98, 0.95, 4), (9, 0.9, 1), (19, 0.95, 1), (18, 0.95, -math.inf)]
)
def test_the_rank_of_the_threshold(count, accepted, expected):
    assert acceptance_threshold(np.arange(count, 0.0, -1), accepted) == expected


@pytest.mark.parametrize(("scores", "accepted", "message"), [([1, 2], 95, "between 0 and 1"), ([np.nan], 0.5, "NaN")])
def test_bad_input_is_refused(scores, accepted, message):
    with pytest.raises(UserError, match=message):
        acceptance_threshold(np.array(scores), accepted)


def test_a_refusal_on_a_fold_says_why_the_memory_shrank(world):
    fitted = calibrator("knn", k=14).fitted(world((0, 0), per_class=7).memory)
    with pytest.raises(UserError, match=r"only 11 calibration images.*fitted on 11 of 14"):
        fitted_threshold(fitted)
