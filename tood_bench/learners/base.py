"""The interface of every learner."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tood_bench.data.augment import upload
from tood_bench.data.sources import ImageSource
from tood_bench.learners.settings import LearnerSettings, TrainingSettings
from tood_bench.networks.network import Network
from tood_bench.outputs import Integers


@dataclass(frozen=True)
class Task:
    """Images are known by their row in the training set, and classes by their logit column."""

    number: int
    old: int
    """The number of classes before this task."""
    seen: int
    """The number with this task's."""
    images: Integers


class Step(NamedTuple):
    """The images of one step, and any arrays that its loss will need on the device."""

    images: Integers
    notes: Mapping[str, np.ndarray] = {}
    is_augmented: bool = True
    """False where the loss augments the images itself."""


@dataclass(frozen=True)
class Batch:
    images: Tensor
    labels: Tensor
    fresh: int
    """How many of the leading rows come from the epoch's images. `plan` added the rest."""
    notes: Mapping[str, Tensor] = field(default_factory=dict)


@dataclass(frozen=True)
class TrainingData:
    source: ImageSource
    labels: Integers
    """The logit column of each training image."""
    task_of_class: Integers

    def task(self, number: int) -> Task:
        old, seen = np.searchsorted(self.task_of_class, [number, number + 1]).tolist()
        return Task(number, old, seen, np.flatnonzero((self.labels >= old) & (self.labels < seen)))


class Learner:
    """By itself, it fine-tunes. For each task, the loop calls `begin_task`, `plan` and `loss`, then `end_task`.

    Whatever `setup` or a later method assigns to `self` is saved in checkpoints and restored from them.
    """

    Settings: ClassVar[type[LearnerSettings]] = LearnerSettings
    distils: ClassVar[bool] = False
    """Whether `teacher` holds the network as the previous task left it."""

    task: Task
    random: np.random.Generator
    """Draw from this or from torch, and a resumed run repeats an unbroken one."""

    def __init__(self, settings: Any, training: TrainingSettings, network: Network, data: TrainingData) -> None:
        self.settings, self.training, self.network, self.data = settings, training, network, data
        self.device = data.source.device
        self.teacher: Network | None = None
        self.exemplars: Integers = np.empty(0, dtype=np.int64)
        self.setup()

    def setup(self) -> None:
        """Create the method's state."""

    def make_teacher(self) -> Network:
        return self.network.frozen()

    def begin_task(self) -> Integers:
        """Prepare for `self.task`, and give the images of each of its epochs."""
        return self.task.images

    def plan(self, images: Integers) -> Step:
        """Add exemplars to a step's images. A whole epoch is planned before it runs, so that loading can run ahead."""
        return Step(images)

    def loss(self, batch: Batch) -> Tensor:
        return F.cross_entropy(self.network(batch.images), batch.labels)

    def end_task(self) -> None:
        """Choose exemplars, correct the head, and so on."""

    def scored_head(self) -> tuple[Tensor, Tensor]:
        """The weight and bias that turn features into the logits of OOD scores."""
        return self.network.seen_head()

    def class_scores(self, features: Tensor) -> Tensor:
        """The logits by which the learner predicts."""
        return F.linear(features, *self.scored_head())

    @torch.no_grad()
    def features_of(self, images: Integers, *, mirrored: bool = False, augmented: bool = False) -> Tensor:
        """The features of training images, in eval mode."""
        network, source = self.network.frozen(), self.data.source
        parts = np.split(images, range(source.forward_batch, len(images), source.forward_batch))
        batches = source.batches(parts, self.random if augmented else None)
        return torch.cat([network.features(batch.flip(3) if mirrored else batch) for batch in batches])

    def labels_of(self, images: Integers) -> Tensor:
        return upload(self.data.labels[images], self.device)

    def sample(self, images: Integers) -> Integers:
        """One batch of these, or all of them if they are fewer."""
        return self.random.choice(images, min(self.training.batch_size, len(images)), replace=False)

    def state(self) -> dict[str, Any]:
        given = ("settings", "training", "network", "data", "device", "teacher", "task", "random")
        return {name: value for name, value in vars(self).items() if name not in given}


def distillation(logits: Tensor, teacher_logits: Tensor, temperature: float) -> Tensor:
    """The cross-entropy from the teacher's softened probabilities to the student's, with no T² factor."""
    return F.cross_entropy(logits / temperature, F.softmax(teacher_logits / temperature, dim=1))
