"""The settings of the learners that train one network from scratch, and what all learners' settings share.

A learner's defaults are the method as its own paper gives it. A setting marked "Released" switches on a departure
in the TOOD authors' code.
"""

from collections.abc import Sequence
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from tood_bench.errors import UserError
from tood_bench.learners.training_settings import TrainingSettings as TrainingSettings
from tood_bench.outputs import Floats, Integers
from tood_bench.settings import Settings, added


class TaskSize(NamedTuple):
    """The numbers from which a task's work is estimated."""

    class_sizes: Integers
    """The training images of each seen class."""
    old: int
    batch_size: int

    @property
    def seen(self) -> int:
        return len(self.class_sizes)

    @property
    def images(self) -> int:
        return int(self.class_sizes[self.old :].sum())

    @property
    def earlier_images(self) -> int:
        return int(self.class_sizes[: self.old].sum())


class LearnerSettings(Settings):
    predicts_by: ClassVar[str] = "a rule of its own"
    """For tables, where its predictions are not the largest scored logit."""
    fewest_images: ClassVar[int] = 1
    """Of each class."""

    def exemplars_of_class(self, classes: int) -> int:
        """How many images of each class the learner keeps once it has seen so many classes."""
        return 0

    def images_an_epoch(self, task: TaskSize) -> int:
        """For `--dry-run` and the time estimate."""
        return task.images

    def check(self, classes: int) -> None:
        """Raise `UserError` if these settings cannot serve a stream of so many classes."""

    def is_amended(self, tasks: Sequence[TaskSize]) -> bool:
        """Whether a fix has changed its results on this stream, though not on others. Its runs then get other ids."""
        return False

    def expected_exemplars(self, task: TaskSize) -> Floats:
        """Of each class, once the task has ended."""
        return np.minimum(task.class_sizes, float(self.exemplars_of_class(task.seen)))


class MemorySettings(LearnerSettings):
    memory: PositiveInt = 2000
    """The number of exemplars in all."""

    def exemplars_of_class(self, classes: int) -> int:
        return self.memory // classes

    def exemplars(self, task: TaskSize) -> int:
        return int(np.minimum(task.class_sizes[: task.old], self.exemplars_of_class(max(task.old, 1))).sum())

    def images_an_epoch(self, task: TaskSize) -> int:
        return task.images + self.exemplars(task)

    def replayed_an_epoch(self, task: TaskSize) -> int:
        """With one batch of exemplars in every step."""
        return -(-task.images // task.batch_size) * min(task.batch_size, self.exemplars(task))

    def drawn_at_random(self, task: TaskSize) -> Floats:
        """The expected exemplars of each class, where all images have the same chance."""
        return task.class_sizes * min(1.0, self.memory / task.class_sizes.sum())

    def check(self, classes: int) -> None:
        if not self.exemplars_of_class(classes):
            raise UserError(f"A memory of {self.memory} is too small for {classes} classes: each needs an exemplar.")


class JointSettings(LearnerSettings):
    def images_an_epoch(self, task: TaskSize) -> int:
        return task.images + task.earlier_images


class ReplaySettings(MemorySettings):
    selection: Literal["herding", "random"] = "herding"
    """How each class's exemplars are chosen. Released, for WA: `random`."""


class WaSettings(ReplaySettings):
    temperature: PositiveFloat = 2.0


class IcarlSettings(MemorySettings):
    predicts_by = "the nearest exemplar mean"

    memory_per_class: bool = False
    """Released: `memory` counts for each class, and never shrinks."""
    herding_steps: PositiveInt | None = None
    """Released: herding stops after 1000 steps and skips its repeats, so it can fall short of the quota."""
    grey_border: bool = added(False)
    """Released: exemplars are cropped after normalising, so their border is grey where new images' is black."""

    def exemplars_of_class(self, classes: int) -> int:
        return self.memory if self.memory_per_class else self.memory // classes


class BicSettings(MemorySettings):
    predicts_by = "its corrected logits"
    fewest_images = 2

    selection: Literal["herding", "random", "random_by_task"] = "herding"
    """Released: `random_by_task`, which balances tasks and not classes."""
    temperature: PositiveFloat = 2.0
    validation: float = Field(0.1, gt=0, lt=1)
    """The size of the set on which the correction is fitted, as a share of the memory."""
    score_uncorrected: bool = False
    """Released: OOD scores take the logits from before the correction."""
    replay_batches: bool = False
    """Released: each step has one batch of new images and one of exemplars."""
    softmax_over_batch: bool = False
    """Released: the teacher's softmax runs over the batch axis, which nearly switches distillation off."""
    correction_by_sgd: bool = False
    """Released: 20 epochs of SGD with a penalty on the offset, where the default finds the optimum."""
    newest_correction_only: bool = False
    """Released: a task's correction is dropped when the next task's is fitted."""
    validation_apart: bool = added(False)
    """Released: every task withholds images, which are never trained on, add to the memory and are augmented."""

    def withheld_of_class(self, classes: int) -> int:
        return round(self.memory * self.validation) // classes

    def withheld(self, class_sizes: Integers) -> Integers:
        """Of each seen class. One that cannot fill its share of the memory gives that share of what it has."""
        usual = self.withheld_of_class(len(class_sizes))
        of_small = np.clip((self.validation * class_sizes).round().astype(int), 1, usual)
        is_small = class_sizes < self.exemplars_of_class(len(class_sizes))
        return np.minimum(np.where(is_small, of_small, usual), class_sizes - 1)

    def is_amended(self, tasks: Sequence[TaskSize]) -> bool:
        """Every class once gave as many as the smallest new one could spare."""
        return not self.validation_apart and any(
            (self.withheld(task.class_sizes) != min(self.withheld_of_class(task.seen), spare)).any()
            for task in tasks[1:]
            for spare in [task.class_sizes[task.old :].min() - 1]
        )

    def expected_exemplars(self, task: TaskSize) -> Floats:
        return self.drawn_at_random(task) if self.selection == "random_by_task" else super().expected_exemplars(task)

    def images_an_epoch(self, task: TaskSize) -> int:
        withheld = self.withheld(task.class_sizes) * bool(task.old or self.validation_apart)
        if self.replay_batches:
            task = task._replace(class_sizes=task.class_sizes - withheld)
            return task.images + self.replayed_an_epoch(task)
        return super().images_an_epoch(task) - int(withheld[task.old * self.validation_apart :].sum())

    def check(self, classes: int) -> None:
        super().check(classes)
        if not self.withheld_of_class(classes):
            raise UserError(
                f"A memory of {self.memory} is too small for {classes} classes: "
                f"its validation share of {self.validation:g} leaves no image for each. Raise memory or validation."
            )


class DerSettings(MemorySettings):
    alpha: NonNegativeFloat = 0.1
    """The weight of matching the stored logits."""
    beta: NonNegativeFloat = 0.5
    """The weight of the exemplars' cross-entropy."""
    selection: Literal["reservoir", "random"] = "reservoir"
    """Released: `random`, which is class-balanced, with logits from clean images at the task's end."""
    joint_forward: bool = False
    """Released: one forward pass. One replayed batch joins the new images' CE, and the other gets the MSE and beta."""
    augment_twice: bool = False
    """Released: the replayed batch that gets the MSE is cropped and flipped a second time."""
    grey_border: bool = added(False)
    """Released: the second crop pads the normalised images with 0, so a grey border marks those that get the MSE."""
    shared_crop: bool = added(False)
    """Released: the second crop and flip are drawn once for the whole batch."""
    pad_logits: bool = False
    """Released: the MSE covers all old classes, and shorter stored logits are padded with 0."""

    @model_validator(mode="after")
    def _needs_second_crop(self) -> Self:
        if (self.grey_border or self.shared_crop) and not self.augment_twice:
            raise ValueError("grey_border and shared_crop change the second crop, so they need augment_twice")
        return self

    def expected_exemplars(self, task: TaskSize) -> Floats:
        return self.drawn_at_random(task) if self.selection == "reservoir" else super().expected_exemplars(task)

    def exemplars(self, task: TaskSize) -> int:
        return self.memory if self.selection == "reservoir" else super().exemplars(task)

    def images_an_epoch(self, task: TaskSize) -> int:
        return task.images + 2 * self.replayed_an_epoch(task)


class ErAceSettings(MemorySettings):
    def expected_exemplars(self, task: TaskSize) -> Floats:
        return self.drawn_at_random(task)

    def images_an_epoch(self, task: TaskSize) -> int:
        return task.images + self.replayed_an_epoch(task)


class LwfSettings(LearnerSettings):
    alpha: NonNegativeFloat = 1.0
    """The weight of distillation."""
    temperature: PositiveFloat = 2.0
    divide_by_tasks: bool = False
    """Released: the cross-entropy is divided by the number of tasks so far."""
    teacher_in_train_mode: bool = False
    """Released: the teacher's batch norm uses each batch's own statistics."""


class EwcSettings(LearnerSettings):
    strength: NonNegativeFloat = 100.0
    """The paper's lambda."""
    fisher_images: PositiveInt = 200
    """The number of each task's images from which the Fisher information is estimated."""


class FosterSettings(ReplaySettings):
    temperature: PositiveFloat = 2.0
    boosting_beta: float = Field(0.96, ge=0, lt=1)
    """Of the class weights while boosting. The nearer to 1, the more a class's size counts."""
    compression_beta: float = Field(0.97, ge=0, lt=1)
    compression_length: PositiveFloat = 0.765
    """The epochs of compression, as a multiple of `training.epochs`: 130 for 170."""

    def images_an_epoch(self, task: TaskSize) -> int:
        return round(super().images_an_epoch(task) * (1 + self.compression_length * bool(task.old)))


class LucirSettings(ReplaySettings):
    strength: NonNegativeFloat = 5.0
    """The weight of keeping the features' directions, before it is multiplied by sqrt(old / new classes)."""
    margin: NonNegativeFloat = 0.5
    """By how much an exemplar's own cosine should lead those of the nearest new classes."""
    negatives: PositiveInt = 2
    """How many of the nearest new classes count."""
