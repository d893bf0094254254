"""The paper suite's learners, stepped beside Avalanche's own on the same weights and images.

Avalanche trains. Before each of its updates, ours takes the loss of that very batch.
"""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torchvision import transforms

from tood_bench.continual.training import assembled
from tood_bench.data.decoding import ImageFormat
from tood_bench.data.sources import CachedImages, ImageSource
from tood_bench.learners.base import Batch, TrainingData
from tood_bench.learners.loop import TaskTraining
from tood_bench.runner.kinds import load_plan

avalanche = pytest.importorskip("avalanche")

FORMAT = ImageFormat(8, False, (0.5, 0.4, 0.3), (0.2, 0.25, 0.3), "crop_flip")
LABELS, BATCH = np.repeat(np.arange(6), 20), 8
PIXELS = torch.tensor(np.random.default_rng(0).integers(1, 256, (len(LABELS), 8, 8, 3), dtype=np.uint8))
NORMALISE = transforms.Normalize(FORMAT.mean, FORMAT.std)
CLEAN = NORMALISE(PIXELS.permute(0, 3, 1, 2) / 255)
CROP_FLIP = transforms.Compose([transforms.RandomCrop(8, padding=4), transforms.RandomHorizontalFlip()])


class Pictures(CachedImages):
    def __init__(self):
        ImageSource.__init__(self, FORMAT, torch.device("cpu"))
        self.resident = PIXELS


def ours(name, **settings):
    overrides = {"learners": [name], "seeds": [1], "training.epochs": 1, "training.batch_size": BATCH}
    config = (
        load_plan("cifar10", overrides | {f"learners.{k}": v for k, v in settings.items()}, "no data").runs[0].config
    )
    data = TrainingData(Pictures(), LABELS, np.arange(6) // 2)
    return assembled(config.backbone, config.learner, config.training, data, "float32")


def stream():
    data = torch.utils.data.TensorDataset(PIXELS.permute(0, 3, 1, 2) / 255, torch.tensor(LABELS))
    data.targets = LABELS.tolist()
    augmented = transforms.Compose([CROP_FLIP, NORMALISE])
    given = {"task_labels": False, "shuffle": False, "train_transform": augmented, "eval_transform": NORMALISE}
    return avalanche.benchmarks.nc_benchmark(data, data, 3, **given).train_stream


class SeenHead(torch.nn.Linear):
    def __init__(self):
        super().__init__(64, 6)
        self.register_buffer("seen", torch.tensor(6))

    def forward(self, features):
        return super().forward(features)[:, : self.seen]


@pytest.fixture
def model():
    torch.manual_seed(0)
    model = avalanche.models.make_icarl_net(6)
    model.classifier = SeenHead()
    return model.apply(avalanche.models.initialize_icarl_net)


def common(model, spy):
    optimizer = torch.optim.SGD(model.parameters(), 0.002)
    return {"optimizer": optimizer, "train_mb_size": BATCH, "eval_mb_size": 64, "plugins": [spy], "evaluator": None}


def borders(images):
    """`black`, `grey` or `both` for each image, or `none`."""
    black = NORMALISE(torch.zeros(3, 1, 1))
    has = [((images - colour).abs().amax(dim=1) < 1e-6).flatten(1).any(dim=1) for colour in (black, 0)]
    return [("none", "black", "grey", "both")[each] for each in (has[0] + 2 * has[1]).tolist()]


def rows_of(images):
    return torch.cdist(images.flatten(1), CLEAN.flatten(1)).argmin(dim=1).tolist()


class Spy(avalanche.core.SupervisedPlugin):
    """`as_ours` gives our loss of Avalanche's step, where its batch or its loss has another form."""

    def __init__(self, learner, model, as_ours=None):
        super().__init__()
        self.learner, self.model, self.as_ours = learner, model, as_ours
        self.errors = []

    def follow(self, strategy, *, grows=True):
        """Yields, after each task, the labels and images of each step on both sides."""
        for number, experience in enumerate(stream()):
            self.copy_weights()
            training, self.steps = TaskTraining(self.learner, number, seed=1), []
            own = [training.update.batch(inputs) for inputs in training.inputs(0)]
            self.model.classifier.seen.fill_(self.learner.task.seen if grows else 6)
            strategy.train(experience)
            self.copy_weights()
            training.finish()
            yield number, own, self.steps

    @torch.no_grad()
    def copy_weights(self):
        theirs = [value for key, value in self.model.state_dict().items() if not key.endswith("seen")]
        for target, value in zip(self.learner.network.state_dict().values(), theirs, strict=True):
            target.copy_(value)

    def after_backward(self, strategy, **_):
        self.copy_weights()
        batch = Batch(strategy.mb_x, strategy.mb_y, BATCH)
        self.steps.append(batch)
        loss = self.as_ours(strategy, batch) if self.as_ours else self.learner.loss(batch)
        assert loss.item() == pytest.approx(strategy.loss.item(), rel=1e-3)
        gradient = torch.cat(
            [each.flatten() for each in torch.autograd.grad(loss, list(self.learner.network.parameters()))]
        )
        theirs = torch.cat([each.grad.flatten() for each in self.model.parameters()])
        assert (gradient - theirs).norm() < 0.05 * theirs.norm()
        self.errors.append(float((gradient - theirs).norm() / theirs.norm()))

    def assert_exact_but_for_relus(self):
        """Rounding can switch a ReLU in a few steps. In the others, the gradients agree closely."""
        assert np.median(self.errors) < 1e-4


def make_up(batches, old):
    """How many steps have so many new and old images."""
    return Counter((int((batch.labels >= old).sum()), int((batch.labels < old).sum())) for batch in batches)


def test_the_initial_weights_have_the_same_spread(model):
    learner = ours("wa")
    TaskTraining(learner, 0, seed=1)
    pairs = zip(learner.network.backbone.parameters(), model.feature_extractor.parameters(), strict=True)
    for own, theirs in [*pairs, (learner.network.head.weight[:2], model.classifier.weight)]:
        assert own.std().item() == pytest.approx(theirs.std().item(), rel=0.2)
    assert not learner.network.head.bias[:2].any()


def test_icarl(model):
    learner = ours("icarl", memory=6)
    spy = Spy(learner, model)
    strategy = avalanche.training.ICaRL(
        feature_extractor=model.feature_extractor,
        classifier=model.classifier,
        memory_size=6,
        buffer_transform=CROP_FLIP,
        fixed_memory=False,
        **common(model, spy),
    )
    plugin, loss = strategy.plugins[1:3]
    for task, own, theirs in spy.follow(strategy):
        loss.old_model.feature_extractor.eval()  # As the TOOD authors do. Avalanche leaves it in train mode.
        own = [replace(each, images=seen_by_the_network(learner, each)) for each in own]
        for batches in (own, theirs):
            kinds = {
                (int(label) < 2 * task, kind)
                for each in batches
                for label, kind in zip(each.labels, borders(each.images), strict=True)
            }
            assert kinds - {(True, "none"), (False, "none")} == {(False, "black"), *([(True, "grey")] if task else [])}
        assert Counter(torch.cat([each.labels for each in own]).tolist()) == Counter(
            torch.cat([each.labels for each in theirs]).tolist()
        )
        assert sorted(learner.exemplars) == sorted(rows_of(torch.cat(plugin.x_memory)))
        means = torch.stack([plugin.class_means[label] for label in range(2 * task + 2)])
        torch.testing.assert_close(learner.class_means, means, atol=1e-4, rtol=0)
    spy.assert_exact_but_for_relus()


def seen_by_the_network(learner, batch):
    seen = []
    hook = learner.network.backbone.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    with torch.no_grad():
        learner.network.eval()
        learner.loss(batch)
    hook.remove()
    return seen[0]


def test_bic(model, monkeypatch):
    # Avalanche 0.6 passes an argument that torch has dropped.
    monkeypatch.setattr(
        "avalanche.training.plugins.bic.MultiStepLR",
        lambda *given, verbose, **rest: torch.optim.lr_scheduler.MultiStepLR(*given, **rest),
    )
    learner = ours("bic", memory=24, validation=0.5)
    spy = Spy(learner, model)
    strategy = avalanche.training.BiC(
        model=model, criterion=F.cross_entropy, mem_size=24, val_percentage=0.5, stage_2_epochs=2, **common(model, spy)
    )
    (plugin,) = (each for each in strategy.plugins if hasattr(each, "val_buffer"))
    for task, own, theirs in spy.follow(strategy):
        assert make_up(own, 2 * task) == make_up(theirs, 2 * task)
        withheld = [
            rows_of(torch.stack([each[0] for each in kept.buffer.eval()])) for kept in plugin.val_buffer.values()
        ]
        assert np.bincount(LABELS[learner.validation]).tolist() == list(map(len, withheld))
        assert {row for row in learner.validation if LABELS[row] >= 2 * task} == {*withheld[-2], *withheld[-1]}
        assert Counter(LABELS[learner.exemplars] // 2) == Counter(
            label // 2 for label in plugin.storage_policy.buffer.targets
        )
        if task:  # Its fit draws other random numbers, so the next teacher takes its pair.
            learner.setup()
            learner.scale[2 * task : 2 * task + 2], learner.offset[2 * task : 2 * task + 2] = (
                plugin.bias_layer.alpha,
                plugin.bias_layer.beta,
            )
    spy.assert_exact_but_for_relus()


def test_lwf(model):
    learner = ours("lwf")

    def criterion(logits, labels):
        """The TOOD authors' own."""
        return F.cross_entropy(logits[:, learner.task.old :], labels - learner.task.old) / (learner.task.number + 1)

    def as_divergence(_, batch):
        """Avalanche takes the divergence where we take the cross-entropy, which adds the teacher's entropy."""
        entropy = (
            torch.special.entr((learner.teacher(batch.images) / 2).softmax(dim=1)).sum(dim=1).mean()
            if learner.teacher
            else 0
        )
        return learner.loss(batch) - entropy

    spy = Spy(learner, model, as_divergence)
    strategy = avalanche.training.LwF(model=model, criterion=criterion, alpha=1, temperature=2, **common(model, spy))
    for task, own, theirs in spy.follow(strategy):
        assert make_up(own, 2 * task) == make_up(theirs, 2 * task)
        assert not len(learner.exemplars)
    spy.assert_exact_but_for_relus()


def test_der(model):
    """Avalanche's own has a head of full width and one replayed batch, which stands for both of ours."""
    learner = ours(
        "der",
        memory=24,
        joint_forward=False,
        augment_twice=False,
        grey_border=False,
        shared_crop=False,
        pad_logits=False,
    )

    def with_its_logits(strategy, batch):
        task, kept = learner.task, learner.logits.clone()
        learner.task, learner.network.seen, widths = replace(task, seen=6), 6, learner.widths.clone()
        order, slots = torch.arange(len(batch.labels)), torch.arange(BATCH if task.number else 0)
        if task.number:
            order = torch.cat([order[BATCH:], order[:BATCH], order[:BATCH]])
            learner.logits[slots], learner.widths[slots] = strategy.batch_logits, 6
        learner.network.eval()
        loss = learner.loss(
            Batch(batch.images[order], batch.labels[order], len(order) - 2 * len(slots), {"second": slots})
        )
        learner.task, learner.network.seen, learner.logits, learner.widths = task, task.seen, kept, widths
        return loss

    spy = Spy(learner, model, with_its_logits)
    spy.before_forward = lambda *_, **__: model.eval()  # Batch norm would tell one pass from three.
    strategy = avalanche.training.DER(model=model, mem_size=24, alpha=0.1, beta=0.5, **common(model, spy))
    for task, own, theirs in spy.follow(strategy, grows=False):
        assert make_up(own, 2 * task) == {
            (new, 2 * old): steps for (new, old), steps in make_up(theirs, 2 * task).items()
        }
        assert Counter(LABELS[learner.exemplars]) == Counter(strategy.storage_policy.buffer.targets)
        new = np.flatnonzero(LABELS[learner.exemplars] >= 2 * task)
        clean = torch.stack(
            avalanche.training.supervised.der.compute_dataset_logits(
                [(CLEAN[row], 0, 0) for row in learner.exemplars[new]], model, 8, "cpu"
            )
        )
        torch.testing.assert_close(learner.logits[new, : 2 * task + 2], clean[:, : 2 * task + 2], atol=1e-3, rtol=1e-3)
    spy.assert_exact_but_for_relus()


def test_ders_second_crop_is_torchvisions_on_the_normalised_batch():
    learner = ours("der", memory=24)
    TaskTraining(learner, 0, seed=1).finish()
    training = TaskTraining(learner, 1, seed=1)
    for inputs in training.inputs(0):
        batch = training.update.batch(inputs)
        seen, padded = seen_by_the_network(learner, batch), transforms.functional.pad(batch.images[-BATCH:], 4)
        crops = [transforms.functional.crop(padded, top, left, 8, 8) for top in range(9) for left in range(9)]
        assert seen[:-BATCH].equal(batch.images[:-BATCH])
        assert any(seen[-BATCH:].equal(view) for crop in crops for view in (crop, crop.flip(3)))
