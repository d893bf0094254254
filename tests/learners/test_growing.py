"""The maths of the learners that change their network's shape."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from learners.test_methods import MEMORY, learn

from tood_bench.learners.base import Batch
from tood_bench.learners.loop import TaskTraining
from tood_bench.learners.settings import TrainingSettings
from tood_bench.runs.checkpoints import state_digest


def second_task(learner):
    """Its stages, and a batch with one image of each class."""
    learn(learner, [0])
    stages, rows = TaskTraining(learner, 1, seed=1).stages, np.arange(0, 80, 20)
    learner.modules().eval()
    return stages, Batch(next(learner.data.source.batches([rows])), learner.labels_of(rows), 4)


def nll(logits, labels):
    return -logits.log_softmax(1)[range(len(labels)), labels].mean()


def test_expanding_der_adds_a_loss_that_tells_new_classes_from_old(make_learner):
    learner = make_learner("expanding_der", **MEMORY)
    (stage,), batch = second_task(learner)
    newest = learner.network.backbone.branches[1](batch.images)
    expected = nll(learner.network(batch.images), [0, 1, 2, 3]) + nll(learner.auxiliary(newest), [0, 0, 1, 2])
    torch.testing.assert_close(stage.loss(batch), expected)


def test_expanding_der_keeps_older_backbones_and_aligns_its_head(make_learner):
    learner = make_learner("expanding_der", **MEMORY)
    learn(learner, [0])
    first = state_digest(learner.network.backbone.state_dict())
    learn(learner, [1, 2])
    digests = [state_digest(each.state_dict()) for each in learner.network.backbone.branches]
    assert (digests[0], len(set(digests))) == (first, 3)
    norms = learner.network.head.weight.detach().norm(dim=1)
    assert learner.network.head.weight.shape == (6, 192)
    assert norms[4:].mean() == pytest.approx(norms[:4].mean())


def test_fosters_two_losses(make_learner):
    learner = make_learner("foster", memory=4, boosting_beta=0.5, compression_beta=0.9)
    (boosting, compression), batch = second_task(learner)

    def weights(beta):
        each = (1 - beta) / (1 - beta ** torch.tensor([2.0, 2, 20, 20]))
        return each / each.mean()

    logits, (old, new) = learner.network(batch.images), learner.network.backbone.branches
    taught = (learner.old_head(old(batch.images))[:, :2] / 2).softmax(1)
    kept = -(taught * (logits[:, :2] / 2).log_softmax(1)).sum(1).mean()
    expected = nll(logits / weights(0.5), batch.labels) + nll(learner.new_head(new(batch.images)), batch.labels) + kept
    torch.testing.assert_close(boosting.loss(batch), expected)
    taught = F.normalize((logits / 2).softmax(1) * weights(0.9), p=1)
    expected = -(taught * (learner.student(batch.images) / 2).log_softmax(1)).sum(1).mean()
    torch.testing.assert_close(compression.loss(batch), expected)


def test_fosters_student_starts_the_next_task_and_compression_leaves_the_teacher(make_learner):
    learner = make_learner("foster", **MEMORY)
    learn(learner, [0])
    training, teachers, students = TaskTraining(learner, 1, seed=1), [], []
    for epoch in range(len(training.epochs)):
        sum(training.epoch(epoch))
        teachers.append(state_digest(learner.network.state_dict()))
        students.append(state_digest(learner.student.backbone.state_dict()))
    training.finish()
    assert [len(set(each)) for each in (teachers[:4], teachers[3:], students[:4], students[3:])] == [4, 1, 1, 4]
    learn(learner, [2])
    assert state_digest(learner.network.backbone.branches[0].state_dict()) == students[-1]
    assert learner.network.backbone.width == 128


def test_lucirs_margin_counts_exemplars_against_their_nearest_new_classes(make_learner):
    learner = make_learner("lucir", **MEMORY)
    learner.task = learner.data.task(1)
    likeness = torch.tensor([[0.9, 0.0, 0.6, 0.1], [0.0, 0.2, 0.3, -0.1], [0.9, 0.9, 0.0, 0.9]])
    assert learner.margin_loss(likeness, torch.tensor([0, 1, 2])) == pytest.approx((0.2 + 0 + 0.6 + 0.2) / 4)
    assert learner.margin_loss(likeness, torch.tensor([2, 3, 2])) == 0


def test_lucir_imprints_new_rows_and_keeps_old_rows_and_directions(make_learner):
    learner = make_learner("lucir", **MEMORY)
    learn(learner, [0, 1])
    old = learner.network.head.weight.detach().clone()
    training, head = TaskTraining(learner, 2, seed=1), learner.network.head
    mean = F.normalize(learner.features_of(np.arange(80, 100))).mean(0)
    torch.testing.assert_close(head.new[0], mean / mean.norm() * old.norm(dim=1).mean())
    sum(training.epoch(0))
    assert head.weight[:4].equal(old)
    batch = training.update.batch(next(training.inputs(1)))
    now, before = (F.normalize(each.features(batch.images)) for each in (learner.network, learner.teacher))
    likeness = now @ F.normalize(head.weight).T
    turned = 5 * math.sqrt(4 / 2) * (1 - (now * before).sum(1)).mean()
    expected = nll(head.scale * likeness, batch.labels) + turned + learner.margin_loss(likeness, batch.labels)
    torch.testing.assert_close(learner.loss(batch), expected)


def test_the_first_task_can_have_its_own_schedule(make_learner):
    own = {"epochs": 2, "first_length": 2, "first_drops": [0.5], "first_weight_decay": 0.01}
    first = TrainingSettings(**own).of_task(0)
    assert (first.epochs, first.drops, first.weight_decay) == (4, [0.5], 0.01)
    assert learn(make_learner("finetune", training=own), [0, 1]) == [160, 80]
