import math

import numpy as np
import pytest
import torch
from torch import nn

from tood_bench.errors import UserError
from tood_bench.regression import loop
from tood_bench.regression.base import Setup
from tood_bench.regression.bundled import Diabetes, Synthetic, curve
from tood_bench.regression.catalog import REGRESSORS
from tood_bench.regression.settings import DiabetesSettings, SyntheticSettings, TrainingSettings
from tood_bench.regression.splits import Rows
from tood_bench.regression.torchregress import imitating

SPLITS = Synthetic(SyntheticSettings()).splits(1)
X, Y = (torch.tensor(values, dtype=torch.float32) for values in (SPLITS.train.x, SPLITS.train.y))


def prepared(name, seed=1, features=1, is_original=False, device="cpu", training=None, **settings):
    method, budget = REGRESSORS.find(name), TrainingSettings(**{"epochs": 10, "validation": 0} | (training or {}))
    setup = Setup(name, method.settings(**settings), budget, features, seed, torch.device(device))
    return imitating(method.load()) if is_original else method.load(), setup


def untrained(name, **given):
    kind, setup = prepared(name, **given)
    return kind(setup)


def trained(name, rows=SPLITS.train, **given):
    return loop.train(*prepared(name, features=rows.x.shape[1], **given), rows, lambda: None)


def test_a_batched_member_equals_a_plain_network_trained_alone():
    ensemble, _ = trained("deep_ensemble", seed=5, is_original=True, members=3)
    torch.manual_seed(5 + 10 + 2)
    alone = nn.Sequential(nn.Linear(1, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 1))
    optimizer = torch.optim.Adam(alone.parameters(), 0.01)
    for _ in range(10):
        optimizer.zero_grad()
        nn.functional.mse_loss(alone(X)[:, 0], Y).backward()
        optimizer.step()
    torch.testing.assert_close(ensemble.outputs(X)[2], alone(X), atol=1e-4, rtol=0)


def test_no_two_runs_share_a_member():
    firsts = [untrained(name, seed=seed).weights[:, 0] for name in REGRESSORS.builtins for seed in range(1, 11)]
    assert len(torch.cat(firsts).unique()) == 10 * (5 + 5 + 1 + 1 + 1)


@pytest.mark.parametrize("name", REGRESSORS.builtins)
def test_a_method_learns_the_curve_and_is_one_fixed_predictor(name, monkeypatch):
    method, _ = trained(name, training={"epochs": 150})
    first = loop.predict(method, SPLITS.test.x)
    assert np.mean((first.mean - SPLITS.test.y) ** 2) < 0.06  # The targets' variance is 0.55, and the noise's 0.01.
    monkeypatch.setattr(loop, "ROWS_AT_ONCE", 70)
    again = loop.predict(method, SPLITS.test.x[::-1].copy())
    np.testing.assert_allclose(again.mean[::-1], first.mean, atol=1e-5)
    np.testing.assert_allclose(again.uncertainty[::-1], first.uncertainty, atol=1e-5)


@pytest.mark.parametrize("name", REGRESSORS.builtins)
def test_a_seed_repeats_a_run_and_one_epoch_is_enough_to_be_uncertain(name):
    first, again, other = (
        loop.predict(trained(name, seed=seed, training={"epochs": 1, "validation": 0.2})[0], SPLITS.ood.x)
        for seed in (1, 1, 2)
    )
    assert (first.mean == again.mean).all()
    assert (first.mean != other.mean).all()
    assert first.uncertainty.min() > 0


@pytest.mark.parametrize("name", REGRESSORS.builtins)
def test_a_step_and_a_prediction_mix_no_devices(name):
    method, x, y = untrained(name, device="meta"), X.to("meta"), Y.to("meta")
    method.loss(x, y).backward()
    with torch.no_grad():
        method.observe(0, 1)
        method.observe(1, 1)
        assert method.outputs(x).is_meta


def test_the_likelihood_and_the_split_of_a_heteroscedastic_ensemble():
    method = untrained("heteroscedastic_ensemble", members=2)
    with torch.no_grad():
        method.weights.zero_()[:, -2:] = torch.tensor([[1.0, math.log(4)], [3.0, 9.0]])
    expected = (math.log(4) + 1 / 4) / 2 + (4 + 9 / math.exp(4)) / 2
    assert method.loss(X[:1], torch.zeros(1)).item() == pytest.approx(expected)
    prediction = loop.predict(method, SPLITS.test.x[:1])
    assert (prediction.mean[0], prediction.epistemic[0]) == (2, 1)
    assert prediction.uncertainty[0] ** 2 == pytest.approx(1 + (4 + math.exp(4)) / 2)


def test_the_bayesian_loss_adds_the_divergence_from_the_prior():
    method = untrained("bayesian_network", initial_log_sd=-20)
    posterior = torch.distributions.Normal(method.weights, method.log_sd.exp())
    divergence = torch.distributions.kl_divergence(posterior, torch.distributions.Normal(0, 1)).sum()
    fit = (method.network.forward(method.weights, X)[0, :, 0] - Y).square().mean()
    assert method.loss(X, Y).item() == pytest.approx((fit + 0.2 * divergence / 160).item())
    assert method.lr == 0.0075


@torch.no_grad()
def test_swag_draws_from_the_gaussian_of_the_last_two_thirds():
    method = untrained("swag", draws=1000, training={"width": 1})
    for done, value in enumerate([50, 50, 1001, 1003]):
        method.weights.fill_(value)
        method.observe(done, 3)
    # The snapshots' variance is 1, and their deviations from the running mean are 0 and 1.
    draws = method.draw().double()
    assert draws.mean().item() == pytest.approx(1002, abs=0.1)
    np.testing.assert_allclose(draws.T.cov(), 0.5 * (np.eye(6) + 1), atol=0.15)


def test_validation_stops_early_on_noise_and_late_on_a_curve():
    random = np.random.default_rng(0)
    noise, budget = Rows(random.normal(size=(500, 10)), random.normal(size=500)), {"epochs": 100, "validation": 0.2}
    assert trained("deep_ensemble", noise, training=budget)[1] <= 15
    assert trained("deep_ensemble", training=budget)[1] >= 40


@pytest.mark.parametrize("validation", [0, 0.2])
def test_divergence_is_a_failure(validation):
    with pytest.raises(UserError, match=r"Lower training\.lr"):
        loop.predict(trained("deep_ensemble", training={"lr": 1e30, "validation": validation})[0], SPLITS.test.x)


def test_synthetic_rows_come_from_one_distribution():
    sizes = {f"{part}_rows": 20_000 for part in ("train", "calibration", "test", "ood")}
    splits = Synthetic(SyntheticSettings(**sizes)).splits(1)
    for rows, low, high, sd in [
        *((rows, 0, 3, 0.1) for rows in (splits.train, splits.calibration, splits.test)),
        (splits.ood, 4.5, 7, 0.25),
    ]:
        x = splits.features.undo(rows.x)[:, 0]
        assert (abs(x).min(), abs(x).max(), np.mean(x > 0)) == pytest.approx((low, high, 0.5), abs=0.01)
        assert np.std(rows.y - curve(x)) == pytest.approx(sd, rel=0.02)


def test_more_ood_rows_move_no_other_row():
    other = Synthetic(SyntheticSettings(ood_rows=9)).splits(1)
    assert all((getattr(other, part).y == getattr(SPLITS, part).y).all() for part in ("train", "calibration", "test"))


def test_diabetes_is_dealt_out_once_and_scaled_by_its_training_rows():
    splits = Diabetes(DiabetesSettings()).splits(1)
    parts = [splits.train, splits.calibration, splits.test, splits.ood]
    assert [len(rows) for rows in parts] == [200, 60, 122, 60]
    assert len(np.unique(np.concatenate([rows.x for rows in parts]), axis=0)) == 442
    shifts = [abs(splits.features.undo(rows.x)[:, 2]) for rows in parts]
    assert shifts[3].min() >= np.concatenate(shifts[:3]).max() - 1e-12
    np.testing.assert_allclose([splits.train.x.mean(axis=0), splits.train.x.std(axis=0) - 1], 0, atol=1e-12)
    assert splits.train.y.std() == pytest.approx(1, abs=0.01)
    np.testing.assert_allclose(splits.targets.undo(splits.test.y), splits.targets.undo(splits.test.y).round())
