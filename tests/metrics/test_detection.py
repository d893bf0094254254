import numpy as np
import pytest
from sklearn.metrics import auc, precision_recall_curve, roc_curve

from tood_bench.errors import UserError
from tood_bench.metrics import OodScores, detection, fpr95_id_positive

ID = np.array([0.9, 0.8, 0.7, 0.4, 0.4])
OOD = np.array([0.6, 0.4, 0.3, 0.1])


def by_scikit_learn(id_scores, ood_scores):
    scores = np.r_[id_scores, ood_scores]
    is_ood = np.arange(len(scores)) >= len(id_scores)
    rejected, caught, _ = roc_curve(is_ood, -scores)

    def pr_area(positive, ranking):
        precision, recall, _ = precision_recall_curve(positive, ranking)
        return auc(recall, precision)

    fpr95 = rejected[caught >= 0.95][0]
    return 100 * np.array([auc(rejected, caught), fpr95, pr_area(~is_ood, scores), pr_area(is_ood, -scores)])


def test_the_worked_case():
    expected = {"auroc": 85, "fpr95": 40, "aupr_in": 89.2857, "aupr_out": 85.8333}
    assert detection(ID, OOD)._asdict() == pytest.approx(expected, abs=1e-4)


def test_the_other_fpr95_takes_id_as_positive():
    assert fpr95_id_positive(ID, OOD) == 50


@pytest.mark.parametrize("levels", [2, 5, 30, 10**9])
def test_it_agrees_with_scikit_learn_on_ties(levels):
    random = np.random.default_rng(levels)
    for _ in range(40):
        id_scores, ood_scores = (random.integers(levels, size=random.choice([1, 3, 20, 60])) for _ in range(2))
        id_scores += random.integers(-levels // 2, levels)
        expected = by_scikit_learn(id_scores, ood_scores)
        np.testing.assert_allclose(detection(id_scores, ood_scores), expected, atol=1e-9)
        assert OodScores(ood_scores).auroc(id_scores) == pytest.approx(expected[0])


@pytest.mark.parametrize("last_shared", [93, 94, 95, 97, 99])
def test_collinear_roc_points_are_dropped_as_in_openood(last_shared):
    id_scores, ood_scores = np.r_[np.arange(last_shared + 1), 200, 201], np.arange(100)
    np.testing.assert_allclose(detection(id_scores, ood_scores), by_scikit_learn(id_scores, ood_scores))


def test_openoods_edge_cases():
    assert detection(np.arange(100), np.arange(100)).fpr95 == 100
    assert detection(np.ones(900), np.ones(100)) == pytest.approx((50, 100, 95, 55))


@pytest.mark.parametrize("change", [lambda scores: 1024 * scores, lambda scores: scores + 1000])
def test_large_scores_change_nothing(change):
    assert detection(change(ID), change(OOD)) == detection(ID, OOD)


def test_a_wrong_sign_is_not_flipped():
    assert detection(-ID, -OOD).auroc == pytest.approx(15)


@pytest.mark.parametrize(
    ("bad", "message"), [([0.1, np.nan], "1 of the 2"), ([np.inf], "infinite"), ([], "shape"), ([[1, 2]], "shape")]
)
def test_unusable_scores_are_refused(bad, message):
    with pytest.raises(UserError, match=message):
        detection(bad, OOD)
    with pytest.raises(UserError, match=message):
        detection(ID, bad)
