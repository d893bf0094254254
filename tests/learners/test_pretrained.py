"""The maths of the learners that start from a pretrained backbone."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from learners.test_methods import learn
from sklearn.linear_model import Ridge

from tood_bench.errors import UserError
from tood_bench.learners.base import Batch
from tood_bench.learners.loop import TaskTraining
from tood_bench.learners.ridge import PENALTIES, RidgeSums, best_penalty, ridge_by_kernel
from tood_bench.networks.convnet import ConvNet
from tood_bench.runs.checkpoints import state_digest


def learned(learner):
    """The features of all images, and their logits."""
    learn(learner, range(3))
    features = learner.features_of(np.arange(120))
    return features.double().numpy(), learner.scored_logits(features).detach().numpy()


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def test_simple_cil_is_the_scaled_cosine_to_mean_raw_features(make_learner):
    features, logits = learned(make_learner("simple_cil", logit_scale=7))
    assert logits == pytest.approx(7 * unit(features) @ unit(features.reshape(6, 20, -1).mean(axis=1)).T, abs=1e-5)


def test_fecam_is_the_distance_under_a_shrunk_correlation(make_learner):
    learner = make_learner("fecam", logit_scale=2)
    features, logits = learned(learner)
    for label, own in enumerate(unit(features).reshape(6, 20, -1)):
        shrunk = np.cov(own.T) + np.var(own, axis=0, ddof=1).mean() * np.eye(64)
        correlation = shrunk / np.sqrt(np.outer(np.diag(shrunk), np.diag(shrunk)))
        offsets = unit(features) - own.mean(axis=0)
        distances = (offsets @ np.linalg.inv(correlation) * offsets).sum(axis=1)
        assert logits[:, label] == pytest.approx(-2 * distances, rel=1e-3)
    assert learner.gaussians.triangles.shape == (6, 64 * 65 // 2)


@pytest.mark.parametrize("projection", [0, 50, 300], ids=["ridge", "fewer features than images", "more"])
def test_ranpac_is_ridge_regression_on_all_tasks(make_learner, projection):
    learner = make_learner("ranpac", projection=projection, logit_scale=3)
    features, logits = learned(learner)
    hidden = (features @ learner.network.head.projection.numpy()).clip(min=0) if projection else features
    expected = Ridge(learner.penalty, fit_intercept=False).fit(hidden, np.eye(6).repeat(20, axis=0)).predict(hidden)
    assert logits == pytest.approx(3 * expected, abs=0.01)
    assert (learner.scored_head() is None) == bool(projection)


def test_ridge_on_more_rows_and_columns_than_one_band_of_the_gram_matrix():
    random = np.random.default_rng(0)
    hidden, targets = random.normal(size=(600, 1100)), random.normal(size=(600, 3))
    expected, sums = Ridge(10, fit_intercept=False).fit(hidden, targets).coef_.T, RidgeSums()
    for part in (slice(250), slice(250, None)):
        sums.add(torch.tensor(hidden[part]), torch.tensor(targets[part]))
        found = sums.ridge(10)
    np.testing.assert_allclose(found, expected, atol=1e-12)
    np.testing.assert_allclose(ridge_by_kernel(torch.tensor(hidden), torch.tensor(targets), 10), expected, atol=1e-12)


@pytest.mark.parametrize("has_copies", [False, True])
@pytest.mark.parametrize("width", [20, 90])
def test_ranpacs_penalty_has_the_least_error_on_the_last_fifth(width, has_copies):
    random = np.random.default_rng(0)
    hidden = random.normal(size=(60, width))
    targets = hidden[:, :2] + random.normal(size=(60, 2))
    if has_copies:
        hidden[:5] = hidden[5:10]
        hidden *= 300
    fits = [Ridge(each, fit_intercept=False, solver="svd").fit(hidden[:48], targets[:48]) for each in PENALTIES]
    errors = [np.square(each.predict(hidden[48:]) - targets[48:]).mean() for each in fits]
    assert best_penalty(torch.tensor(hidden), torch.tensor(targets)) == PENALTIES[np.argmin(errors)]


def test_ranpacs_adapters_start_as_nothing_and_learn_in_the_first_task_alone(make_learner):
    learner = make_learner("ranpac", projection=50, adapter=4)
    vit, images = learner.network.backbone.eval(), next(learner.data.source.batches([np.arange(4)]))
    torch.testing.assert_close(vit(images), vit.plain(images))
    plain = state_digest(vit.plain.state_dict())
    learn(learner, [0])
    adapted = state_digest(vit.state_dict())
    assert not torch.allclose(vit.eval()(images), vit.plain(images))
    learn(learner, [1, 2])
    assert (state_digest(vit.plain.state_dict()), state_digest(vit.state_dict())) == (plain, adapted)


def test_l2p_gives_the_same_logits_in_any_batching(make_learner):
    learner = make_learner("l2p", pool=30, picked=2)
    learn(learner, range(2))
    network, rows = learner.network.frozen(), np.arange(0, 120, 5)
    images = next(learner.data.source.batches([rows]))
    picks = network.backbone.plain(images) @ F.normalize(network.backbone.keys).T
    assert len(picks.topk(2).indices.unique(dim=0)) > 1
    together, order = network(images), torch.randperm(len(rows))
    for size in (1, 5):
        torch.testing.assert_close(torch.cat([network(part) for part in images[order].split(size)]), together[order])


def test_l2p_trains_its_own_columns_and_pulls_the_picked_keys(make_learner):
    learner = make_learner("l2p", picked=2, pull=0.3)
    plain = state_digest(learner.vit.plain.state_dict())
    learn(learner, range(2))
    images, vit = next(learner.data.source.batches([np.array([40, 60])])), learner.vit
    cosines = F.normalize(vit.plain(images)) @ F.normalize(vit.keys).T
    fit = F.cross_entropy(learner.network(images)[:, 2:4], torch.tensor([0, 1]))
    expected = fit - 0.3 * cosines.sort().values[:, -2:].sum() / 2
    torch.testing.assert_close(learner.loss(Batch(images, torch.tensor([2, 3]), 2)), expected)
    assert state_digest(vit.plain.state_dict()) == plain


def test_prompts_need_a_transformer(make_learner):
    with pytest.raises(UserError, match="vision transformer"):
        make_learner("l2p", backbone=ConvNet(None, 8))


def test_slca_draws_from_each_classs_gaussian_and_normalises_by_task(make_learner):
    learner = make_learner("slca", draws=8)
    learn(learner, range(2))
    features, stage = learner.features_of(np.arange(40, 60)), learner.alignment()
    offsets = torch.tensor(stage.plan(np.full(20_000, 40)).notes["offsets"])
    covariance = features.T.cov() + 1e-4 * torch.eye(64)
    assert (offsets.T.cov() - covariance).norm() < 0.06 * covariance.norm()
    torch.testing.assert_close(learner.gaussians.means[2], features.mean(0))
    assert np.bincount(learner.data.labels[stage.images]).tolist() == [8] * 4

    notes = {name: torch.tensor(each) for name, each in stage.plan(np.array([0, 60])).notes.items()}
    logits = learner.network.logits(torch.tensor([[0.95], [1]]) * learner.gaussians.means[[0, 3]] + notes["offsets"])
    norms, labels = (logits[:, :2].norm(dim=1) + logits[:, 2:].norm(dim=1)) / 2, torch.tensor([0, 3])
    expected = F.cross_entropy(logits / (0.1 * norms[:, None]), labels)
    torch.testing.assert_close(stage.loss(Batch(torch.empty(0), labels, 2, notes)), expected)


def test_slca_aligns_a_copy_and_trains_the_backbone_slowly(make_learner):
    learner = make_learner("slca", draws=8)
    learn(learner, [0])
    first = learner.network.head.weight[:2].clone()
    learn(learner, [1])
    assert learner.heads[0].weight.equal(first)
    assert not learner.network.head.weight[:2].equal(first)
    training = TaskTraining(learner, 2, seed=1)
    training.step(next(training.inputs(0)))
    assert [float(each["lr"]) for each in training.update.optimizer.param_groups] == pytest.approx([0.0005, 0.05])
    training.stages[1].begin()
    assert learner.network.head.weight[:2].equal(first)
