"""Each loss against a case worked on paper. The network is the identity, so an image is its own logits."""

from math import log

import pytest
import torch

from tood_bench.learners.base import Batch
from tood_bench.networks.network import Backbone


class Identity(Backbone):
    width = 6

    def forward(self, images):
        return images


def logits_of(*odds):
    """Rows whose softmax is in the given proportions."""
    return torch.tensor([[*row, 1, 1] for row in odds], dtype=torch.float32).log()


@pytest.fixture
def second_task(make_learner):
    """Two old classes and two new ones. The teacher's odds are 9 to 1, or 3 to 1 at temperature 2."""

    def make(name, **settings):
        learner = make_learner(name, backbone=Identity(None, 8), **settings)
        learner.network.head.weight.data, learner.network.head.bias.data = torch.eye(6), torch.zeros(6)
        learner.task, learner.network.seen = learner.data.task(1), 4
        if learner.distils:
            learner.teacher = lambda images: torch.tensor([log(9), 0]).expand(len(images), 2)
        return learner

    return make


ONE = Batch(logits_of([1, 4, 2, 3]), torch.tensor([3]), 1)
FIT = -log(3 / 10)
KEPT = -(3 / 4) * log(1 / 3) - (1 / 4) * log(2 / 3)  # The student's old odds are 1 to 2 at temperature 2.


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("finetune", {}, FIT),
        ("replay", {}, FIT),
        ("joint", {}, FIT),
        ("wa", {}, (FIT + KEPT) / 2),
        ("bic", {}, (FIT + KEPT) / 2),
        ("lwf", {"alpha": 2}, -log(3 / 5) + 2 * KEPT),
        ("lwf", {"alpha": 2, "divide_by_tasks": True}, -log(3 / 5) / 2 + 2 * KEPT),
        # The sigmoids are 1/2, 4/5, 2/3 and 3/4, and their targets 9/10, 1/2, 0 and 1.
        ("icarl", {}, -(log(1 / 2) + (log(4 / 5) + log(1 / 5)) / 2 + log(1 / 3) + log(3 / 4)) / 4),
    ],
)
def test_loss_of_one_image(second_task, name, settings, expected):
    assert second_task(name, **settings).loss(ONE).item() == pytest.approx(expected)


@pytest.mark.parametrize("name", ["wa", "bic", "lwf", "icarl"])
def test_the_teacher_moves_the_gradient(second_task, name):
    def gradient(taught):
        learner = second_task(name)
        learner.teacher = lambda _: torch.tensor([taught])
        return torch.autograd.grad(learner.loss(ONE), learner.network.head.bias)[0]

    pull = gradient([2.0, 0.0]) - gradient([0.0, 2.0])
    assert pull[0] < -0.05
    assert pull[1] > 0.05
    assert pull[2:].abs().max() < 1e-6


def test_the_weight_of_distillation_is_the_share_of_old_classes(second_task):
    learner = second_task("wa")
    learner.task, learner.network.seen = learner.data.task(2), 6
    learner.teacher = lambda _: torch.zeros(1, 4)
    batch = Batch(logits_of([1, 1, 1, 1]), torch.tensor([5]), 1)
    assert learner.loss(batch).item() == pytest.approx(log(6) / 3 + 2 * log(4) / 3)


def test_released_bic_takes_the_teachers_softmax_over_the_batch(second_task):
    batch = Batch(logits_of(*[[1, 4, 2, 3]] * 4), torch.tensor([3] * 4), 4)
    kept = -(log(1 / 3) + log(2 / 3)) / 4  # Four equal rows give every target a quarter.
    assert second_task("bic", softmax_over_batch=True).loss(batch).item() == pytest.approx((FIT + kept) / 2)


def test_bic_corrects_its_teacher(second_task):
    learner = second_task("bic", newest_correction_only=True)
    learner.offset[1] = log(9)
    assert learner.loss(ONE).item() == pytest.approx((FIT - (log(1 / 3) + log(2 / 3)) / 2) / 2)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, FIT + 0.1 * 9 + 0.5 * log(2)),
        ({"joint_forward": True}, (FIT + log(2)) / 2 + 0.1 * 9 + 0.5 * log(4)),
        ({"pad_logits": True}, FIT + 0.1 * 9 / 2 + 0.5 * log(2)),
    ],
)
def test_der(second_task, settings, expected):
    learner = second_task("der", selection="random", **settings)
    learner.logits[7, 0], learner.widths[7] = 3, 1
    images = logits_of([1, 4, 2, 3], [3, 1, 1, 1], [1, 1, 1, 1])
    batch = Batch(images, torch.tensor([3, 0, 1]), 1, {"second": torch.tensor([7])})
    assert learner.loss(batch).item() == pytest.approx(expected)


def test_er_ace_lets_new_images_compete_only_with_their_batch(second_task):
    batch = Batch(logits_of([1, 4, 2, 3], [1, 4, 2, 3], [3, 1, 1, 1]), torch.tensor([3, 2, 0]), 2)
    assert second_task("er_ace").loss(batch).item() == pytest.approx(-(log(3 / 5) + log(2 / 5)) / 2 + log(2))


def test_ewc_pulls_each_weight_by_its_fisher_information(second_task):
    learner = second_task("ewc", strength=4)
    learner.anchor = torch.cat([weight.detach().flatten() for weight in learner.network.parameters()])
    learner.anchor[:2] += 3
    learner.fisher[:2] = torch.tensor([0.5, 1000])  # The second is capped at 1 / lr, which is 20.
    assert learner.loss(ONE).item() == pytest.approx(FIT + (4 * 0.5 + 20) * 9 / 2)


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("bic", {}, log(6) / 3 + 2 * log(4) / 3),
        ("bic", {"softmax_over_batch": True}, log(6) / 3 + 2 * 4 * log(4) / 3),  # One row makes every target 1.
        ("lwf", {"divide_by_tasks": True}, log(2) / 3 + log(4)),
        ("icarl", {}, log(2)),
    ],
)
def test_the_third_task_where_two_thirds_are_old(second_task, name, settings, expected):
    learner = second_task(name, **settings)
    learner.task, learner.network.seen = learner.data.task(2), 6
    learner.teacher = lambda _: torch.zeros(1, 4)
    assert learner.loss(Batch(logits_of([1, 1, 1, 1]), torch.tensor([5]), 1)).item() == pytest.approx(expected)


@pytest.mark.parametrize("admits", [True, False])
def test_reservoir_der_matches_the_old_logits_and_then_stores_the_new(second_task, admits):
    learner = second_task("der")
    learner.logits[7, :2], learner.widths[7] = torch.tensor([3.0, 1.0]), 2
    images = logits_of([1, 4, 2, 3], [3, 1, 1, 1], [1, 1, 1, 1])
    notes = {"second": [7], "slots": [7], "rows": [0], "admits": [admits]}
    batch = Batch(images, torch.tensor([3, 0, 1]), 1, {key: torch.tensor(value) for key, value in notes.items()})
    assert learner.loss(batch).item() == pytest.approx(FIT + 0.1 * (9 + 1) / 2 + 0.5 * log(2))
    assert learner.logits[7, : learner.widths[7]].tolist() == (images[0, :4].tolist() if admits else [3, 1])
