from itertools import permutations

import numpy as np
import pytest

from tood_bench.errors import UserError
from tood_bench.metrics import aurc, excess_aurc, risk_at_rejection, risk_coverage
from tood_bench.metrics.selective import thinned


def tied_cases(largest=40):
    random = np.random.default_rng(0)
    for size in random.integers(1, largest + 1, size=50):
        losses = random.exponential(size=size) if size % 2 else random.integers(2, size=size)
        yield losses, random.integers(4, size=size)


def test_the_worked_case():
    losses, uncertainty = [1, 0, 0, 1], [0.9, 0.1, 0.5, 0.5]
    np.testing.assert_allclose(risk_coverage(losses, uncertainty), [0, 1 / 4, 1 / 3, 1 / 2])
    assert aurc(losses, uncertainty) == pytest.approx(13 / 48)
    assert excess_aurc(losses, uncertainty) == pytest.approx(1 / 16)


def test_ties_give_the_mean_over_every_way_to_break_them():
    for losses, uncertainty in tied_cases(largest=4):
        broken = [aurc(losses, uncertainty + np.array(order) / 10) for order in permutations(range(len(losses)))]
        assert aurc(losses, uncertainty) == pytest.approx(np.mean(broken))


def test_only_the_ranking_matters():
    for losses, uncertainty in tied_cases():
        order = np.random.default_rng(1).permutation(len(losses))
        assert aurc(losses[order], np.exp(uncertainty[order])) == pytest.approx(aurc(losses, uncertainty))


def test_the_perfect_ranking_is_the_floor():
    for losses, uncertainty in tied_cases():
        assert excess_aurc(losses, uncertainty) >= -1e-12
        assert excess_aurc(losses, np.argsort(np.argsort(losses))) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(("size", "rejected", "kept"), [(10, 0.2, 8), (9, 0.2, 8), (4, 0.2, 4), (100, 0.29, 71)])
def test_rejection_rounds_down_to_whole_points(size, rejected, kept):
    losses = np.arange(size)
    assert risk_at_rejection(losses, losses, rejected) == pytest.approx(((kept - 1) / 2, kept / size))


def test_a_thinned_curve_ends_at_full_coverage():
    assert thinned(np.arange(1, 11), points=4) == [3, 5, 8, 10]
    assert thinned(np.arange(1, 3), points=4) == [1, 1, 2, 2]


def test_bad_input_is_refused():
    with pytest.raises(UserError, match="2 losses but 3"):
        aurc([0, 1], [1, 2, 3])
    with pytest.raises(UserError, match="below 1"):
        risk_at_rejection([0, 1], [1, 2], 20)
