import math

import numpy as np
import pytest

from tood_bench.metrics import linear_cka

FEATURES = np.random.default_rng(0).normal(size=(30, 4))


def test_rotation_scale_and_shift_change_nothing():
    rotation, _ = np.linalg.qr(FEATURES[:4])
    assert linear_cka(FEATURES, 3 * FEATURES @ rotation + 7) == pytest.approx(1)


def test_on_one_feature_it_is_the_squared_correlation():
    assert linear_cka(FEATURES[:, :1], FEATURES[:, 1:2]) == pytest.approx(np.corrcoef(FEATURES.T)[0, 1] ** 2)


def test_collapsed_features_have_no_alignment():
    assert math.isnan(linear_cka(FEATURES, np.full((30, 4), 0.1)))
