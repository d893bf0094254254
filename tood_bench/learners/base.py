"""The interface of every learner."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tood_bench.data.sources import ImageSource
from tood_bench.devices import upload
from tood_bench.learners.settings import LearnerSettings, TrainingSettings
from tood_bench.networks.frozen import FrozenModel
from tood_bench.networks.network import Backbone, Network, place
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
    cached_features: Callable[[Network, Integers], Tensor] | None = None
    memo: dict[str, Any] = field(default_factory=dict)
    """Lasts from task to task, but is in no checkpoint: for what a learner can work out again to the same bits."""

    def task(self, number: int) -> Task:
        old, seen = np.searchsorted(self.task_of_class, [number, number + 1]).tolist()
        return Task(number, old, seen, np.flatnonzero((self.labels >= old) & (self.labels < seen)))


class ParameterGroup(NamedTuple):
    parameters: Sequence[nn.Parameter]
    rate: float = 1.0
    """As a share of the stage's."""


@dataclass(frozen=True)
class Stage:
    """Some epochs with one optimiser. What it leaves as None is the learner's own."""

    images: Integers
    loss: Callable[[Batch], Tensor] | None = None
    parameters: Sequence[ParameterGroup] | None = None
    """By default, all of the network's and of the learner's own modules that are not frozen."""
    training: TrainingSettings | None = None
    frozen: Sequence[nn.Module] = ()
    """These are not trained, and stay in eval mode."""
    plan: Callable[[Integers], Step] | None = None
    begin: Callable[[], None] | None = None
    """Called once the stages before it are done."""
    has_pixels: bool = True
    """False where the loss reads only labels and notes, so that no image is loaded."""


class Learner:
    """By itself, it fine-tunes. For each task, the loop calls `build` and `stages`, trains those, and calls `end_task`.

    Whatever a method assigns to `self` is saved in checkpoints and restored from them.
    """

    Settings: ClassVar[type[LearnerSettings]] = LearnerSettings
    distils: ClassVar[bool] = False
    """Whether `teacher` holds the network as the previous task left it."""
    is_capturable: ClassVar[bool] = False
    """Whether a GPU may replay one recording of `loss` for a whole stage. A subclass does not inherit it.

    All that changes from step to step must then be in the batch, or in tensors that are changed in place.
    """

    has_fixed_features: ClassVar[bool] = False
    """Whether no task after the first changes the backbone. A pretrained one's features are then cached."""

    task: Task
    random: np.random.Generator
    """Draw from this or from torch, and a resumed run repeats an unbroken one."""

    def __init__(self, settings: Any, training: TrainingSettings, network: Network, data: TrainingData) -> None:
        self.settings, self.training, self.network, self.data = settings, training, network, data
        self.device = data.source.device
        self.teacher: Network | None = None
        self.exemplars: Integers = np.empty(0, dtype=np.int64)
        place(network, self.device)
        self.setup()

    def setup(self) -> None:
        """Create the method's state. It is called again before each checkpoint is loaded."""

    def build(self, task: Task) -> None:
        """Add or replace modules. It is called before each task, and for tasks 0 to t before checkpoint t is loaded."""

    def stages(self) -> Sequence[Stage]:
        """Empty for a learner in closed form."""
        return [Stage(self.begin_task())]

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

    def scored_head(self) -> tuple[Tensor, Tensor] | None:
        """The weight and bias that turn features into the logits of OOD scores. None if no such pair does."""
        is_affine = self.network.is_affine and type(self).scored_logits is Learner.scored_logits
        return self.network.seen_head() if is_affine else None

    def scored_logits(self, features: Tensor) -> Tensor:
        head = self.scored_head()
        return self.network.logits(features) if head is None else F.linear(features, *head)

    def class_scores(self, features: Tensor) -> Tensor:
        """The logits by which the learner predicts."""
        return self.scored_logits(features)

    def kept_backbone(self) -> Backbone | None:
        """The backbone, or the one inside it, that is never trained. Checkpoints leave out its pretrained weights."""
        return None

    def watched(self) -> dict[str, float]:
        """Values that are stored after each task, and plotted in the report."""
        return {}

    @torch.no_grad()
    def features_of(self, images: Integers, *, mirrored: bool = False, augmented: bool = False) -> Tensor:
        """The features of training images, in eval mode."""
        if self.data.cached_features and self.caches_features and not (mirrored or augmented):
            return self.data.cached_features(self.network, images)
        network, source = self.network.frozen(), self.data.source
        parts = np.split(images, range(source.forward_batch, len(images), source.forward_batch))
        batches = source.batches(parts, self.random if augmented else None)
        return torch.cat([network.features(batch.flip(3) if mirrored else batch) for batch in batches])

    @property
    def caches_features(self) -> bool:
        return self.has_fixed_features and self.network.backbone.is_pretrained

    def features_by_class(self) -> list[Tensor]:
        """Those of the task's images, for each of its classes."""
        images = self.task.images[np.argsort(self.data.labels[self.task.images], kind="stable")]
        return list(self.features_of(images).split(np.bincount(self.data.labels[images] - self.task.old).tolist()))

    def labels_of(self, images: Integers) -> Tensor:
        return upload(self.data.labels[images], self.device)

    def sample(self, images: Integers) -> Integers:
        """One batch of these, or all of them if they are fewer."""
        return self.random.choice(images, min(self.training.batch_size, len(images)), replace=False)

    def state(self) -> dict[str, Any]:
        given = ("settings", "training", "network", "data", "device", "teacher", "task", "random")
        return {name: value for name, value in vars(self).items() if name not in given}

    def modules(self) -> nn.ModuleDict:
        """The network, and the modules that the learner owns beside it."""
        own = {f"own_{name}": value for name, value in self.state().items() if isinstance(value, nn.Module)}
        return nn.ModuleDict({"network": self.network, **own})

    def frozen_model(self) -> FrozenModel:
        return FrozenModel(self.network, self.scored_head() or self.scored_logits, self.class_scores, self.device)

    def shape_for(self, task: Task) -> None:
        self.task = task
        self.build(task)
        place(self.modules(), self.device)


def distillation(logits: Tensor, teacher_logits: Tensor, temperature: float) -> Tensor:
    """The cross-entropy from the teacher's softened probabilities to the student's, with no T² factor."""
    return F.cross_entropy(logits / temperature, F.softmax(teacher_logits / temperature, dim=1))
