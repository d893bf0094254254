import math
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import mahalanobis

from tood_bench import metrics
from tood_bench.errors import UserError
from tood_bench.regression.detectors import Density, Mahalanobis, Uncertainty
from tood_bench.regression.scoring import describe_predictions, detect
from tood_bench.regression.splits import Prediction, Rows, Splits


def test_the_two_variances_sum_to_the_mixtures():
    epistemic, aleatoric = metrics.variance_split([[0], [2], [4]], [[1], [2], [6]])
    assert (epistemic[0], aleatoric[0]) == pytest.approx((8 / 3, 3))
    assert epistemic[0] + aleatoric[0] == pytest.approx((1 + 6 + 22) / 3 - 2**2)


def test_an_interval_holds_its_own_ends_and_is_infinite_below_nine_rows():
    assert metrics.conformal_intervals(-np.arange(1, 20), [18, -18, 18.1, 0]) == (0.75, 36)
    assert metrics.conformal_intervals(range(8), [1e9]) == (1, math.inf)


def test_typicality_is_the_density_of_the_target():
    np.testing.assert_allclose(
        metrics.typicality([1, 5], [0, 2], [2, 0.5]), stats.norm.logpdf([1, 5], [0, 2], [2, 0.5])
    )


def test_mahalanobis_distance_agrees_with_scipy_and_survives_a_constant_column():
    random = np.random.default_rng(0)
    training, points = random.normal(size=(30, 3)) @ random.normal(size=(3, 3)), random.normal(size=(4, 3))
    training[:, 0] = 7
    inverse = np.linalg.inv(np.cov(training.T) + 1e-6 * np.eye(3))
    expected = [mahalanobis(point, training.mean(axis=0), inverse) for point in points]
    np.testing.assert_allclose(metrics.mahalanobis_distance(training, points), expected)


def test_the_kernel_density_agrees_with_scipy_in_any_batches(monkeypatch):
    monkeypatch.setattr("tood_bench.regression.detectors.DISTANCES_AT_ONCE", 100)
    training, points = np.random.default_rng(0).normal(size=(50, 1)), np.linspace(-4, 4, 7)[:, None]
    training = (training - training.mean()) / training.std()
    expected = stats.gaussian_kde(training.T, 50**-0.2 / training.std(ddof=1)).logpdf(points.T)
    np.testing.assert_allclose(Density(Density.Settings(), training).score(points, None), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.variance_split([[0, 1]], [[-1, 1]]), "negative"),
        (lambda: metrics.variance_split([0, 1], [1, 1]), "must be a matrix"),
        (lambda: metrics.typicality([0], [0], [0]), "above 0"),
        (lambda: metrics.typicality([0, 1], [0], [1]), "2 targets, 1 means"),
        (lambda: metrics.mahalanobis_distance([[0], [1]], [[0, 1]]), "as wide as"),
        (lambda: metrics.conformal_intervals([1, np.nan], [1]), "NaN"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(UserError, match=message):
        call()


def worked_case():
    def rows(x, y):
        return Rows(np.array([x, np.cos(x)], dtype=float).T, np.array(y, dtype=float))

    splits = Splits(
        train=rows(np.linspace(0, 4, 9), np.zeros(9)),
        calibration=rows(range(9), np.arange(1, 10) / 3),
        test=rows(range(5), [1, -1, 2, 0, 4]),
        ood=rows([20, 30], [3, 5]),
    )
    sds = {"calibration": np.ones(9), "test": np.array([1.0, 2, 3, 4, 5]), "ood": np.array([4.5, 7.5])}
    return splits, {name: Prediction(np.zeros(len(sd)), sd) for name, sd in sds.items()}


def test_each_stored_value_in_a_case_worked_on_paper():
    values = describe_predictions(*worked_case())["metrics"]
    expected = {
        "mse_id": 4.4,
        "mse_ood": 17,
        "aurc": (1 + 1 + 2 + 1.5 + 4.4) / 5,
        "excess_aurc": (1 + 0.5 + 4 / 3) / 5,
        "rej20_risk": 1.5,
        "rej20_cov": 0.8,
        "conformal_cov90_id": 0.8,
        "conformal_cov90_ood": 0.5,
        "conformal_width90_id": 6,
        "unc_id": 3,
        "unc_ood": 6,
        "ood_unc_gap": 3,
        "typicality_id": stats.norm.logpdf([1, -1, 2, 0, 4], 0, [1, 2, 3, 4, 5]).mean(),
        "typicality_ood": stats.norm.logpdf([3, 5], 0, [4.5, 7.5]).mean(),
        "target_scale": 1,
    }
    assert values == pytest.approx(expected)


@pytest.mark.parametrize(("kind", "auroc", "fpr95"), [(Uncertainty, 90, 20), (Mahalanobis, 100, 0), (Density, 100, 0)])
def test_each_detector_has_the_right_sign(kind, auroc, fpr95):
    splits, predictions = worked_case()
    found = detect(kind(kind.Settings(), splits.train.x), splits, predictions)
    assert (found["auroc"], found["fpr95"]) == pytest.approx((auroc, fpr95))


def test_a_constant_score_is_a_failure():
    splits, predictions = worked_case()
    flat = {name: Prediction(each.mean, np.ones_like(each.mean)) for name, each in predictions.items()}
    with pytest.raises(UserError, match="the same score"):
        detect(Uncertainty(None, splits.train.x), splits, flat)


def test_the_documented_example_runs():
    section = (Path(__file__).parents[2] / "docs/metrics.md").read_text("utf-8").split("### Regression\n")[1]
    exec(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], {})
