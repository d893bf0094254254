"""What a frozen model makes of some images. Training ends here and scoring begins here."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from tood_bench.errors import UserError, some

if TYPE_CHECKING:
    import torch

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Group = Literal["near", "far"]

FEWEST_IMAGES_A_TASK = 5


class Images(Protocol):
    """The images behind some responses, for the few detectors that run the model themselves."""

    def take(self, rows: slice | Integers) -> Images: ...

    def batches(self, size: int) -> Iterator[torch.Tensor]:
        """Normalised float32 batches on the model's device, in order."""
        ...


@dataclass(frozen=True)
class Responses:
    """A model's responses to n images."""

    logits: Floats
    """n × C, over the classes seen so far."""
    features: Floats | None = None
    """n × D, the input of the head."""
    images: Images | None = None

    def __len__(self) -> int:
        return len(self.logits)

    def take(self, rows: slice | Integers) -> Responses:
        """A float64 copy of some rows."""
        return Responses(
            np.array(self.logits[rows], dtype=np.float64),
            None if self.features is None else np.array(self.features[rows], dtype=np.float64),
            None if self.images is None else self.images.take(rows),
        )


@dataclass(frozen=True)
class Head:
    """The linear map from features to the scored logits."""

    weight: Floats
    """C × D."""
    bias: Floats
    """C."""

    def __call__(self, features: Floats) -> Floats:
        return features @ self.weight.T + self.bias


class Labelled(NamedTuple):
    images: torch.Tensor
    labels: torch.Tensor


class HeadLesson(NamedTuple):
    """How a detector has a copy of the head trained."""

    key: str
    """Lessons with the same key give the same head."""
    loss: Callable[[Callable[[torch.Tensor], torch.Tensor], Labelled, Labelled | None], torch.Tensor]
    """Given the function from images to the copy's logits, a batch of the task, and as many exemplars, if any."""
    training: Mapping[str, Any]
    """As a suite's `training`."""


@dataclass(frozen=True)
class Memory:
    """All that a calibrator may learn from: a few labelled ID images, and the model itself."""

    responses: Responses
    labels: Integers
    """The logit column of each image's class."""
    task_of_class: Integers
    """The task of each logit column, counted from 0. The highest is the newest."""
    head: Head | None = None
    model: torch.nn.Module | None = None
    """Normalised images to the scored logits: a `tood_bench.networks.frozen.FrozenModel`."""
    train_head: Callable[[HeadLesson], Head] | None = None
    """Trains a copy of `head` on the newest task's images and the exemplars, less those of the whole memory."""

    @property
    def tasks(self) -> int:
        return int(np.max(self.task_of_class)) + 1

    def take(self, rows: slice | Integers) -> Self:
        """A float64 copy with some of the images, which its user is free to change."""
        head = self.head and Head(np.array(self.head.weight, np.float64), np.array(self.head.bias, np.float64))
        return replace(
            self,
            responses=self.responses.take(rows),
            labels=np.array(self.labels)[rows],
            task_of_class=np.array(self.task_of_class),
            head=head,
        )


def check_memory_size(images_of_class: Integers, task_of_class: Integers, names: Sequence[str] = ()) -> None:
    """Refuse a calibration memory from which some task's statistics cannot be estimated."""
    rule = f"it needs {FEWEST_IMAGES_A_TASK} images of each task and one of each class"
    named = np.array(names or range(len(task_of_class)))
    if empty := named[images_of_class == 0].tolist():
        raise UserError(f"The calibration memory is too small: {rule}, and has none of class {some(empty)}.")
    images_of_task = np.bincount(task_of_class, weights=images_of_class).astype(int)
    if images_of_task.min() < FEWEST_IMAGES_A_TASK:
        task = int(images_of_task.argmin())
        its = f"task {task} (class {some(named[task_of_class == task].tolist())})"
        raise UserError(f"The calibration memory is too small: {rule}, and has {images_of_task[task]} of {its}.")


@dataclass(frozen=True)
class OodSet:
    name: str
    group: Group
    responses: Responses


class Conventions(NamedTuple):
    """Where protocols differ in how they measure detection. Each is a setting of a dataset."""

    ood_share: str = "whole"
    id_images: str = "by_task"
    fpr_positive: str = "ood"

    @classmethod
    def of(cls, recorded: Mapping[str, Any]) -> Conventions:
        return cls(*(recorded.get(f"dataset.{key}", usual) for key, usual in cls._field_defaults.items()))

    def recorded(self) -> dict[str, str]:
        """Those that are not the usual ones."""
        return {f"dataset.{key}": its for key, its in self._asdict().items() if its != self._field_defaults[key]}

    def ood_images(self, size: int, checkpoint: int, tasks: int) -> int:
        """How many of a set's first images a checkpoint is tested on."""
        if self.ood_share == "whole":
            return size
        if size < tasks:
            raise UserError(f"An OOD set of {size} images cannot grow over {tasks} tasks.")
        return (checkpoint + 1) * (size // tasks)


@dataclass(frozen=True)
class Outputs:
    """One checkpoint's responses to the calibration memory, the ID test images and each OOD set."""

    memory: Memory
    test: Responses
    test_labels: Integers
    ood: tuple[OodSet, ...]
    test_predictions: Integers
    """The learner's own, which need not be the largest scored logit."""
    test_probabilities: Floats | None = None
    """The learner's own class probabilities, from which conformal sets come. None where they are unknown."""
    memory_probabilities: Floats | None = None
    conventions: Conventions = Conventions()  # noqa: RUF009 - a tuple

    @property
    def test_tasks(self) -> Integers:
        return self.memory.task_of_class[self.test_labels]
