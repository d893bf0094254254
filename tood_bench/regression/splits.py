"""The rows of one seed, which every method shares, and what a method predicts for them."""

from dataclasses import dataclass, field, replace
from typing import Protocol, Self

import numpy as np

from tood_bench.errors import UserError
from tood_bench.outputs import Floats, Integers

GRID_POINTS = 141


@dataclass(frozen=True)
class Rows:
    x: Floats
    """n × features."""
    y: Floats

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Integers) -> Rows:
        return Rows(self.x[rows], self.y[rows])


@dataclass(frozen=True)
class Scaling:
    mean: Floats | float = 0.0
    sd: Floats | float = 1.0

    @classmethod
    def of(cls, values: Floats) -> Self:
        """A column that never varies keeps its unit. Its computed sd is rounding error, and seldom exactly 0."""
        return cls(values.mean(axis=0), np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1.0))

    def apply(self, values: Floats) -> Floats:
        return (values - self.mean) / self.sd

    def undo(self, values: Floats) -> Floats:
        return values * self.sd + self.mean


@dataclass(frozen=True)
class Splits:
    train: Rows
    calibration: Rows
    test: Rows
    ood: Rows
    features: Scaling = field(default_factory=Scaling)
    """What was applied to the features."""
    targets: Scaling = field(default_factory=Scaling)

    def standardised(self, *, features: bool, targets: bool) -> Splits:
        """By the training rows alone."""
        if not np.ptp(self.train.y) or not np.ptp(self.train.x, axis=0).any():
            raise UserError("The target, or every feature, is the same in all training rows of this seed.")
        of_x = Scaling.of(self.train.x) if features else Scaling()
        of_y = Scaling.of(self.train.y) if targets else Scaling()
        train, calibration, test, ood = (
            Rows(of_x.apply(rows.x), of_y.apply(rows.y)) for rows in (self.train, self.calibration, self.test, self.ood)
        )
        return Splits(train, calibration, test, ood, of_x, of_y)

    def with_training_noise(self, noise: Floats) -> Splits:
        return replace(self, train=Rows(self.train.x, self.train.y + noise))

    def inputs(self) -> dict[str, Floats]:
        """All that a method predicts for. With one feature, that includes a grid to draw the fit on."""
        inputs = {"calibration": self.calibration.x, "test": self.test.x, "ood": self.ood.x}
        if self.train.x.shape[1] == 1:
            every = np.concatenate([self.train.x, *inputs.values()])
            inputs["grid"] = np.linspace(every.min(), every.max(), GRID_POINTS)[:, None]
        return inputs


@dataclass(frozen=True)
class Sizes:
    train: int
    calibration: int
    test: int
    ood: int


class Source(Protocol):
    """A dataset, as a suite plans it and a worker splits it."""

    @property
    def sizes(self) -> Sizes: ...

    @property
    def follows_torchregress(self) -> bool: ...

    def identity(self) -> object: ...

    def recorded(self) -> dict[str, object]:
        """Its settings, as results show them. They differ wherever the identities do."""
        ...

    def splits(self, seed: int) -> Splits: ...


def dealt(familiar: Rows, ood: Rows, order: Integers, sizes: Sizes) -> Splits:
    """One shuffle gives the training, calibration and test rows, so they come from one distribution."""
    train, calibration, test, _ = np.split(order, np.cumsum([sizes.train, sizes.calibration, sizes.test]))
    return Splits(familiar.take(train), familiar.take(calibration), familiar.take(test), ood)


@dataclass(frozen=True)
class Prediction:
    mean: Floats
    uncertainty: Floats
    """An sd, in the unit of the target."""
    epistemic: Floats | None = None
    """With `aleatoric`, the two variances that sum to the uncertainty squared, if the method tells them apart."""
    aleatoric: Floats | None = None
