"""What each learner does between its steps."""

from itertools import repeat

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from tood_bench.learners.bic_correction import Withheld, best_correction, corrected_loss, correction_by_sgd
from tood_bench.learners.catalog import LEARNERS, TRAINING_VERSION
from tood_bench.learners.exemplars import herd, offer_to_reservoir
from tood_bench.learners.loop import TaskTraining
from tood_bench.learners.schedule import learning_rate
from tood_bench.learners.settings import TaskSize, TrainingSettings
from tood_bench.networks.catalog import ResNet32Settings
from tood_bench.networks.resnet32 import ResNet32

MEMORY = {"memory": 60}
RELEASED = {
    "icarl": {"memory": 10, "memory_per_class": True, "herding_steps": 1000, "grey_border": True},
    "bic": {"selection": "random_by_task", **MEMORY}
    | dict.fromkeys(["score_uncorrected", "replay_batches", "softmax_over_batch"], True)
    | dict.fromkeys(["correction_by_sgd", "newest_correction_only", "validation_apart"], True),
    "der": {"selection": "random", **MEMORY}
    | dict.fromkeys(["joint_forward", "augment_twice", "grey_border", "shared_crop", "pad_logits"], True),
    "lwf": {"divide_by_tasks": True, "teacher_in_train_mode": True},
}
SMALL = {"ranpac": {"projection": 50}, "slca": {"draws": 8, "alignment_epochs": 4}}
EVERY = [
    (name, MEMORY if "memory" in LEARNERS.find(name).settings.model_fields else SMALL.get(name, {}))
    for name in LEARNERS.builtins
]
EVERY += [*RELEASED.items(), ("ranpac", {"projection": 50, "adapter": 4})]
STEPPING = [
    (name, settings)
    for name, settings in EVERY
    if LEARNERS.find(name).settings(**settings).images_an_epoch(TaskSize(np.full(2, 20), 0, 8))
]


def learn(learner, tasks):
    """Gives the images that each task trained on."""
    counts = []
    for task in tasks:
        training = TaskTraining(learner, task, seed=1)
        counts.append(sum(sum(training.epoch(epoch)) for epoch in range(len(training.epochs))))
        training.finish()
    return counts


def accuracy(learner, classes):
    rows = np.flatnonzero(np.isin(learner.data.labels, classes))
    return (learner.class_scores(learner.features_of(rows)).argmax(1) == learner.labels_of(rows)).float().mean()


@pytest.mark.parametrize(("name", "settings"), STEPPING)
def test_a_step_runs_on_the_meta_device(make_learner, name, settings):
    """So it never waits for a device's result, and mixes no devices."""
    backbone = ResNet32(ResNet32Settings(), 8) if name == "der" else None
    learner = make_learner(name, device="meta", backbone=backbone, training={"clip_norm": 1}, **settings)
    for task in (0,) if name == "ranpac" else (0, 1):
        training = TaskTraining(learner, task, seed=1)
        assert training.step(next(training.inputs(0))).is_meta
        assert training.update.optimizer.state
        learner.exemplars = learner.task.images[::2]


@pytest.mark.parametrize(("name", "settings"), EVERY)
def test_the_planned_images_are_about_those_trained_on(make_learner, name, settings):
    learner = make_learner(name, training={"epochs": 2}, **settings)
    sizes = [TaskSize(np.full(2 * task + 2, 20), 2 * task, 8) for task in range(3)]
    planned = [2 * learner.settings.images_an_epoch(size) for size in sizes]
    assert sum(learn(learner, range(3))) == pytest.approx(sum(planned), rel=0.15)


@pytest.mark.parametrize("name", ["icarl", "bic", "der", "wa", "replay", "er_ace", "lucir", "expanding_der", "foster"])
def test_a_memory_keeps_the_first_task(make_learner, name):
    learner = make_learner(name, training={"epochs": 8}, **MEMORY)
    learn(learner, range(3))
    assert accuracy(learner, [0, 1]) > 0.9
    assert len(learner.exemplars) == 60


def test_finetuning_forgets_it(make_learner):
    learner = make_learner("finetune", training={"epochs": 8})
    learn(learner, range(3))
    assert accuracy(learner, [0, 1]) < 0.3
    assert accuracy(learner, [4, 5]) > 0.9


def test_wa_gives_new_rows_the_mean_norm_of_the_old(make_learner):
    learner = make_learner("wa", **MEMORY)
    learn(learner, range(3))
    norms = learner.network.head.weight.detach().norm(dim=1)
    assert norms[4:].mean() == pytest.approx(norms[:4].mean())


def test_the_teacher_is_the_previous_network_and_stays_so(make_learner):
    learner = make_learner("wa", **MEMORY)
    learn(learner, [0])
    images = next(learner.data.source.batches([np.arange(8)]))
    before = learner.network.eval()(images).detach()
    learn(learner, [1])
    torch.testing.assert_close(learner.teacher(images), before, atol=1e-4, rtol=1e-4)


def test_a_tasks_rows_start_fresh_however_long_they_have_decayed(make_learner):
    learner = make_learner("finetune", training={"weight_decay": 1.0})
    learn(learner, [0])
    assert learner.network.head.weight[2:4].norm(dim=1).max() < 0.2
    TaskTraining(learner, 1, seed=1)
    assert learner.network.head.weight[2:4].norm(dim=1).min() > 0.4


def test_bic_scores_the_corrected_logits_unless_told_otherwise(make_learner):
    learner = make_learner("bic", **MEMORY)
    learn(learner, range(2))
    features = learner.features_of(np.arange(5))
    assert not set(learner.validation) & set(learner.replayed)
    assert np.bincount(learner.data.labels[learner.validation]).tolist() == [1] * 4
    learner.scale[2:4], learner.offset[2:4] = 0.5, -1
    raw = F.linear(features, *learner.network.seen_head())
    corrected = torch.cat([raw[:, :2], raw[:, 2:] / 2 - 1], dim=1)
    torch.testing.assert_close(F.linear(features, *learner.scored_head()), corrected)
    learner.settings = learner.settings.model_copy(update={"score_uncorrected": True})
    torch.testing.assert_close(F.linear(features, *learner.scored_head()), raw)
    torch.testing.assert_close(learner.class_scores(features), corrected)


@pytest.mark.parametrize("spread", [0.1, 3, 300])
@pytest.mark.parametrize("fit", [best_correction, lambda logits, *rest: correction_by_sgd(repeat(logits), *rest, 16)])
def test_bics_correction_is_positive_and_no_worse(fit, spread):
    torch.manual_seed(0)
    labels = torch.arange(40) % 4
    logits = spread * (F.one_hot(labels) + torch.randn(40, 4) + torch.tensor([0, 0, 2, 2])).double()
    pair = torch.tensor(fit(logits, Withheld(labels, 2)))
    assert pair.isfinite().all()
    assert pair[0] > 0
    assert corrected_loss(pair, logits, Withheld(labels, 2)) <= F.cross_entropy(logits, labels)


def test_bics_optimum_undoes_a_known_bias():
    torch.manual_seed(0)
    logits = 2 * torch.randn(4000, 4).double()
    labels = torch.multinomial(logits.softmax(1), 1)[:, 0]
    biased = torch.cat([logits[:, :2], 2 * logits[:, 2:] + 3], dim=1)
    assert best_correction(biased, Withheld(labels, 2)) == pytest.approx((0.5, -1.5), abs=0.12)


def test_released_der_keeps_each_exemplar_with_its_own_logits(make_learner):
    learner, stored = make_learner("der", selection="random", memory=24), {}
    for task in range(3):
        learn(learner, [task])
        new = learner.task.images
        stored |= dict(zip(new, learner.class_scores(learner.features_of(new)).detach(), strict=True))
    for slot, image in enumerate(learner.exemplars):
        torch.testing.assert_close(learner.logits[slot, : learner.widths[slot]], stored[image], atol=1e-4, rtol=1e-4)


def test_herding_keeps_the_mean_near():
    features = np.array([[1, 0], [0, 1], [0.6, 0.8], [-1, 0]])
    assert herd(features, 3).tolist() == [2, 3, 0]
    assert sorted(herd(features, 10)) == [0, 1, 2, 3]
    assert herd(features, 10, steps=2).tolist() == [2, 3]


def test_a_quota_above_a_classs_size_keeps_the_whole_class(make_learner):
    learner = make_learner("icarl", sizes=(3, 20, 20, 20, 20, 20), memory=20)
    learn(learner, [0])
    assert np.bincount(learner.data.labels[learner.exemplars]).tolist() == [3, 10]


def test_a_reservoir_keeps_early_and_late_images_alike():
    random, kept = np.random.default_rng(0), []
    for _ in range(300):
        exemplars = np.empty(0, dtype=int)
        for start in range(0, 100, 20):
            exemplars = offer_to_reservoir(exemplars, np.arange(start, start + 20), start, 10, random).exemplars
        assert len(set(exemplars)) == 10
        kept += list(exemplars)
    assert np.bincount(np.array(kept) // 10) == pytest.approx([300] * 10, rel=0.17)


def test_the_rate_drops_at_its_shares_of_the_task():
    settings = TrainingSettings(lr=1, drops=[0.5, 0.75], drop_factor=0.5)
    assert [learning_rate(settings, step, 8) for step in range(8)] == [1] * 4 + [0.5] * 2 + [0.25] * 2


def test_the_rate_warms_up_and_follows_half_a_cosine():
    settings = TrainingSettings(lr=1, epochs=3, schedule="cosine", warmup=1)
    rates = [learning_rate(settings, step, 6) for step in range(6)]
    assert rates == pytest.approx([0.5, 1, 1, (1 + 0.5**0.5) / 2, 0.5, (1 - 0.5**0.5) / 2])


def test_released_bic_withholds_from_every_task_for_good(make_learner):
    learner, withheld = make_learner("bic", sizes=[40] * 6, **RELEASED["bic"] | {"memory": 70}), set()
    for task, shares in enumerate(([4, 3], [2, 2, 2, 1], [2, 1, 1, 1, 1, 1])):
        training = TaskTraining(learner, task, seed=1)
        assert np.bincount(learner.data.labels[learner.validation]).tolist() == shares
        withheld |= set(learner.validation)
        training.finish()
        assert not withheld & {*training.stages[0].images, *learner.exemplars}
    assert len(learner.exemplars) == 69


@pytest.mark.parametrize(
    ("sizes", "withheld", "is_amended"),
    [([25] * 4, [2] * 4, True), ([900, 600, 40, 2], [50, 50, 4, 1], True), ([500] * 4, [50] * 4, False)],
)
def test_bic_withholds_a_share_of_a_small_class(sizes, withheld, is_amended):
    settings, sizes = LEARNERS.find("bic").settings(), np.array(sizes)
    assert settings.withheld(sizes).tolist() == withheld
    assert settings.is_amended([TaskSize(sizes[:2], 0, 8), TaskSize(sizes, 2, 8)]) == is_amended


@pytest.mark.parametrize(("name", "settings"), [*EVERY, ("bic", {}), ("der", {}), ("icarl", {})])
def test_every_learner_trains_on_a_long_tail_as_planned(make_learner, name, settings):
    sizes = np.array([60, 2, 25, 3, 9, 2])
    learner = make_learner(name, sizes=sizes, training={"epochs": 1}, **settings)
    counts = learn(learner, range(3))
    planned = [learner.settings.images_an_epoch(TaskSize(sizes[: 2 * task + 2], 2 * task, 8)) for task in range(3)]
    assert counts == pytest.approx(planned, rel=0.35)
    assert learner.class_scores(learner.features_of(np.arange(5))).isfinite().all()


def test_the_shared_training_code_is_pinned_to_its_version(make_learner):
    """If a change moves these, it changes results: raise TRAINING_VERSION, and pin the new ones beside it."""
    learner = make_learner("wa", training={"epochs": 2, "clip_norm": 1}, **MEMORY)
    learn(learner, range(2))
    logits = learner.scored_logits(learner.features_of(np.array([0])))[0].tolist()
    assert (TRAINING_VERSION, logits) == (1, pytest.approx([1.5878, -1.2106, -1.0128, -0.1349], abs=2e-3))
