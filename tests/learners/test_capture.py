"""A CUDA graph repeats kernels on fixed memory. So does this recorder of torch's ops, which needs no GPU."""

import pytest
import torch
from learners.test_methods import STEPPING
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from tood_bench.learners import loop
from tood_bench.learners.base import Learner
from tood_bench.learners.loop import TaskTraining
from tood_bench.learners.state import learner_state
from tood_bench.runs.checkpoints import state_digest


class Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.ops = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.__name__.startswith(("_local_scalar_dense", "nonzero", "lift_fresh")):
            raise RuntimeError(f"{op.__name__} is not permitted while capturing")
        result = op(*args, **(kwargs or {}))
        # The profiler's handles are no tensors, and autograd swaps the memory of tensors that it has seen.
        if op.namespace == "aten":
            self.ops.append((op, tree_map(memory_of, (args, kwargs or {})), tree_map(memory_of, result)))
        return result

    @torch.no_grad()
    def replay(self):
        for op, (args, kwargs), recorded in self.ops:
            for old, new in zip(tree_leaves(recorded), tree_leaves(op(*args, **kwargs)), strict=True):
                if torch.is_tensor(old) and old.data_ptr() != new.data_ptr():
                    old.copy_(new)


def memory_of(value):
    return value.detach() if torch.is_tensor(value) else value


def taped(step):
    with Tape() as tape:
        loss = step()
    return lambda: (tape.replay(), loss)[1]


def trained(learner, tasks=3):
    trainings = []
    for task in range(tasks):
        trainings.append(training := TaskTraining(learner, task, seed=1))
        for epoch in range(len(training.epochs)):
            sum(training.epoch(epoch))
        training.replays = training.captured.replays if training.captured else 0
        training.finish()
    return trainings


SCHEDULE = {"epochs": 6, "batch_size": 12, "clip_norm": 1, "drops": [0.6, 0.8]}


@pytest.mark.parametrize(
    ("name", "settings", "training"),
    [
        *((*each, {}) for each in STEPPING),
        ("wa", {"memory": 60}, {"optimizer": "adamw", "schedule": "cosine", "warmup": 1}),
    ],
)
def test_a_replayed_step_gives_the_plain_loops_weights(make_learner, monkeypatch, name, settings, training):
    plain = make_learner(name, training=SCHEDULE | training, **settings)
    trained(plain)
    monkeypatch.setitem(loop.RECORDERS, "cpu", taped)
    replayed = make_learner(name, training=SCHEDULE | training, **settings)
    tasks = trained(replayed)
    assert [each.capture_fault for each in tasks] == [None] * 3
    assert tasks[0 if name == "ranpac" else -1].replays >= 6
    assert state_digest(learner_state(replayed)) == state_digest(learner_state(plain))


class Counts(Learner):
    is_capturable = True

    def setup(self):
        self.steps = 0

    def loss(self, batch):
        self.steps += 1
        return super().loss(batch) / self.steps


class Rebinds(Learner):
    is_capturable = True

    def setup(self):
        self.mean = torch.zeros(())

    def loss(self, batch):
        loss = super().loss(batch)
        self.mean = 0.9 * self.mean + loss.detach()
        return loss


class Draws(Learner):
    is_capturable = True

    def loss(self, batch):
        return super().loss(batch) * self.random.random()


class Waits(Learner):
    is_capturable = True

    def loss(self, batch):
        return super().loss(batch) * (1 + batch.labels[0].item())


class Heir(Waits):
    pass


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        (Counts, "in steps"),
        (Rebinds, "not changed in place"),
        (Draws, "self.random"),
        (Waits, "capture failed"),
        (Heir, None),
    ],
)
def test_what_cannot_be_replayed_goes_on_with_plain_steps(make_learner, monkeypatch, kind, fault):
    plain = make_learner(kind, training=SCHEDULE)
    trained(plain, 1)
    monkeypatch.setitem(loop.RECORDERS, "cpu", taped)
    learner = make_learner(kind, training=SCHEDULE)
    (training,) = trained(learner, 1)
    assert fault in training.capture_fault if fault else training.capture_fault is None
    assert training.replays == 0
    assert state_digest(learner_state(learner)) == state_digest(learner_state(plain))


def test_a_card_that_replays_wrongly_is_caught_and_recorded(lab, monkeypatch):
    lab.run("--results", "plain")

    def forgetful(step):
        loss = step()
        return lambda: loss

    monkeypatch.setitem(loop.RECORDERS, "cpu", forgetful)
    assert "goes on with plain steps, since a replayed step differed" in lab.run().err
    assert lab.rows() == lab.rows("plain")
    assert lab.stored()[0].training[0].steps.startswith("plain, since a replayed step differed")


def test_a_whole_run_is_replayed_with_its_augmentation(lab, monkeypatch):
    lab.suite(training={"epochs": 4, "batch_size": 8, "lr": 0.05})
    monkeypatch.setitem(loop.RECORDERS, "cpu", taped)
    lab.run("--results", "plain", "--plain-steps")
    lab.run()
    assert lab.rows() == lab.rows("plain")
    assert [[step.steps for step in lab.stored(each)[0].training] for each in ("plain", "results")] == [
        ["plain"] * 3,
        ["captured"] * 3,
    ]
