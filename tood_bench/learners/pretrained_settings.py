"""The settings of the learners that start from a pretrained backbone."""

from typing import Self

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from tood_bench.learners.settings import LearnerSettings, TaskSize


class ClosedFormSettings(LearnerSettings):
    logit_scale: PositiveFloat = 1.0
    """Multiplies the logits, which span about one unit. It moves energies and probabilities, but no prediction."""

    def images_an_epoch(self, task: TaskSize) -> int:
        return 0


class FecamSettings(ClosedFormSettings):
    fewest_images = 2

    shrinkage: PositiveFloat = 1.0
    """How many times a covariance's mean diagonal entry is added to its diagonal."""


class RanpacSettings(ClosedFormSettings):
    fewest_images = 2

    projection: NonNegativeInt = 10_000
    """The number of random features. With 0 it is ridge regression on the backbone's own."""
    adapter: NonNegativeInt = 0
    """The width of the adapters that the first task trains: 64 in the paper. With 0 nothing is trained."""

    def images_an_epoch(self, task: TaskSize) -> int:
        return task.images if self.adapter and not task.old else 0


class SlcaSettings(LearnerSettings):
    fewest_images = 2

    backbone_rate: PositiveFloat = 0.01
    """As a share of `training.lr`, which is the head's."""
    alignment_epochs: PositiveInt = 5
    draws: PositiveInt = 256
    """From each class's Gaussian, in an epoch of alignment."""
    temperature: PositiveFloat = 0.1
    """Of the normalised logits, in alignment."""


class L2pSettings(LearnerSettings):
    pool: PositiveInt = 10
    """The number of prompts."""
    length: PositiveInt = 5
    """The tokens of each."""
    picked: PositiveInt = 5
    """How many prompts an image gets."""
    pull: NonNegativeFloat = 0.1
    """The weight of drawing the picked keys toward the image's query."""

    @model_validator(mode="after")
    def _picks_from_the_pool(self) -> Self:
        if self.picked > self.pool:
            raise ValueError(f"{self.picked} prompts cannot be picked from a pool of {self.pool}")
        return self
