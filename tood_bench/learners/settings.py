"""The settings of training and of each learner.

A learner's defaults are the method as its own paper gives it. A setting marked "Released" switches on a departure
in the TOOD authors' code.
"""

from typing import Literal, NamedTuple, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from tood_bench.errors import UserError
from tood_bench.settings import Settings, added


class TrainingSettings(Settings):
    epochs: PositiveInt = 170
    """For each task. The rate, its drops and the momentum restart with every task."""
    batch_size: int = Field(128, ge=2)
    """Images of the task in a step. Replayed ones come on top."""
    optimizer: Literal["sgd", "adamw"] = "sgd"
    lr: PositiveFloat = 0.1
    drops: list[PositiveFloat] = Field(default=[0.45, 0.7, 0.9])
    """When the rate drops: as epochs or, below 1, as shares of the task. They scale with the epochs."""
    drop_factor: float = Field(0.1, gt=0, le=1)
    momentum: float = Field(0.9, ge=0, lt=1)
    weight_decay: NonNegativeFloat = 2e-4
    clip_norm: PositiveFloat | None = None
    """Released: the gradient's norm is clipped at 1."""


class TaskSize(NamedTuple):
    """The numbers from which a task's work is estimated."""

    images: int
    earlier_images: int
    old: int
    seen: int
    batch_size: int


class LearnerSettings(Settings):
    def exemplars_of_class(self, classes: int) -> int:
        """How many images of each class the learner keeps once it has seen so many classes."""
        return 0

    def images_an_epoch(self, task: TaskSize) -> int:
        """For `--dry-run` and the time estimate."""
        return task.images

    def check(self, classes: int) -> None:
        """Raise `UserError` if these settings cannot serve a stream of so many classes."""


class MemorySettings(LearnerSettings):
    memory: PositiveInt = 2000
    """The number of exemplars in all."""

    def exemplars_of_class(self, classes: int) -> int:
        return self.memory // classes

    def exemplars(self, task: TaskSize) -> int:
        return min(task.earlier_images, task.old * self.exemplars_of_class(max(task.old, 1)))

    def images_an_epoch(self, task: TaskSize) -> int:
        return task.images + self.exemplars(task)

    def replayed_an_epoch(self, task: TaskSize) -> int:
        """With one batch of exemplars in every step."""
        return -(-task.images // task.batch_size) * min(task.batch_size, self.exemplars(task))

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
    memory_per_class: bool = False
    """Released: `memory` counts for each class, and never shrinks."""
    herding_steps: PositiveInt | None = None
    """Released: herding stops after 1000 steps and skips its repeats, so it can fall short of the quota."""
    grey_border: bool = added(False)
    """Released: exemplars are cropped after normalising, so their border is grey where new images' is black."""

    def exemplars_of_class(self, classes: int) -> int:
        return self.memory if self.memory_per_class else self.memory // classes


class BicSettings(MemorySettings):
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

    def images_an_epoch(self, task: TaskSize) -> int:
        withheld = self.withheld_of_class(task.seen) if task.old or self.validation_apart else 0
        if self.replay_batches:
            task = task._replace(images=task.images - withheld * (task.seen - task.old))
            return task.images + self.replayed_an_epoch(task)
        return super().images_an_epoch(task) - withheld * (task.seen - task.old * self.validation_apart)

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
    """Released: one forward pass for all three batches, with the loss CE(new, R1) + alpha MSE(R2) + beta CE(R2)."""
    augment_twice: bool = False
    """Released: R2 is cropped and flipped a second time."""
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

    def images_an_epoch(self, task: TaskSize) -> int:
        if self.selection == "reservoir":
            task = task._replace(old=task.seen, earlier_images=self.memory)
        return task.images + 2 * self.replayed_an_epoch(task)


class ErAceSettings(MemorySettings):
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
