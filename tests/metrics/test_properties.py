import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import auc, precision_recall_curve, roc_auc_score, roc_curve

from tood_bench import metrics
from tood_bench.calibrators.threshold import acceptance_threshold
from tood_bench.errors import UserError

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)
tied_scores = st.lists(st.integers(-8, 8), min_size=1, max_size=45).map(np.array)


@seeded
@given(tied_scores, tied_scores)
def test_detection_is_scikit_learns(familiar, ood):
    scores, is_ood = np.concatenate([familiar, ood]), np.repeat([0, 1], [len(familiar), len(ood)])
    fpr, tpr, _ = roc_curve(is_ood, -scores)
    areas = [auc(*precision_recall_curve(y, s)[1::-1]) for y, s in ((1 - is_ood, scores), (is_ood, -scores))]
    expected = [roc_auc_score(is_ood, -scores), fpr[np.argmax(tpr >= 0.95)], *areas]
    assert metrics.detection(familiar, ood) == pytest.approx(100 * np.array(expected))


@seeded
@given(tied_scores, tied_scores)
def test_detection_depends_on_ranks_alone(familiar, ood):
    found, swapped = metrics.detection(familiar, ood), metrics.detection(-ood, -familiar)
    assert metrics.detection(np.exp(familiar[::-1]) + 1000, np.exp(ood) + 1000) == found
    assert (swapped.auroc, swapped.aupr_out) == pytest.approx((found.auroc, found.aupr_in))
    assert metrics.OodScores(ood).auroc(familiar) == pytest.approx(100 - metrics.OodScores(familiar).auroc(ood))


@seeded
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 4)), min_size=1, max_size=30))
def test_the_risk_curve_is_that_of_taking_points_one_by_one(points):
    losses, doubts = np.array(points).T
    shared = [losses[doubts == doubt].mean() for doubt in sorted(doubts)]
    expected = [np.mean(shared[: kept + 1]) for kept in range(len(points))]
    assert metrics.risk_coverage(losses, doubts) == pytest.approx(expected)
    assert metrics.excess_aurc(losses, doubts) >= -1e-12


@seeded
@given(
    st.fractions(0, 1, max_denominator=100).filter(lambda share: 0 < share < 1), st.integers(1, 9), st.integers(0, 1)
)
def test_a_rank_does_not_depend_on_how_a_share_was_computed(share, times, off):
    count = share.denominator * times - off
    values = np.arange(1, count + 1)
    upper, lower = math.ceil((1 - share) * (count + 1)), math.floor((1 - share) * (count + 1))
    for written in (float(share), 1 - float(1 - share), np.float32(share), 1 - np.float32(1 - share)):
        assert metrics.conformal_quantile(values, written) == (upper if upper <= count else math.inf)
        assert acceptance_threshold(values, written) == (lower or -math.inf)
        assert metrics.risk_at_rejection(values, values, written)[1] == (count - math.floor(share * count)) / count


def test_a_share_that_really_differs_keeps_its_rank():
    assert [metrics.conformal_quantile(range(1, 20), a) for a in (0.1, 1 - 0.9, 0.1 - 1e-12)] == [18, 18, 19]
    assert [metrics.conformal_quantile(range(1, 20), a) for a in (1e-17, 1 - 1e-16)] == [math.inf, 1]


@seeded
@given(st.integers(0, 1000))
def test_cka_ignores_rotation_scale_and_shift(seed):
    random = np.random.default_rng(seed)
    x, y = random.normal(size=(2, 12, 4))
    rotation = np.linalg.qr(random.normal(size=(4, 4)))[0]
    assert metrics.linear_cka(3 * x @ rotation + 5, y) == pytest.approx(metrics.linear_cka(y, x))
    with pytest.raises(UserError, match="same images"):
        metrics.linear_cka(x, y[1:])
