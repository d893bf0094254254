"""The settings of the optimiser and its schedule."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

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
    schedule: Literal["drops", "cosine"] = added("drops")
    """With `cosine` the rate falls to 0 along half a cosine, and has no drops."""
    warmup: NonNegativeFloat = added(0.0)
    """How long the rate takes to rise from 0: as epochs or, below 1, as a share of the task."""
    first_length: PositiveFloat = added(1.0)
    """The first task's epochs, as a multiple of `epochs`."""
    first_drops: list[Annotated[float, Field(gt=0, lt=1)]] = added([])
    """The first task's drops, as shares of it, where they differ from `drops`."""
    first_weight_decay: NonNegativeFloat | None = added(None)
    """The first task's, where it differs."""

    def of_task(self, number: int) -> Self:
        if number:
            return self
        decay = self.weight_decay if self.first_weight_decay is None else self.first_weight_decay
        return self.stretched(self.first_length, drops=self.first_drops or self.drops, weight_decay=decay)

    def stretched(self, multiple: float, **changes: Any) -> Self:
        """For a stage whose length follows `epochs`, so that a shortened run shortens it too."""
        return self.model_copy(update={"epochs": max(1, round(multiple * self.epochs)), **changes})
