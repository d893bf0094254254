"""The settings of the data, the budget and the methods. Kept apart from torch, so that reading a suite stays quick."""

from typing import Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from tood_bench.settings import Settings, added

FEWEST_TRAINING_ROWS = 20
FEWEST_CALIBRATION_ROWS = 9
"""With fewer, a 90% conformal interval is infinite."""
FEWEST_TEST_ROWS = 5
MOST_ROWS = 50_000

Protocol = Literal["sound", "original"]


class TrainingSettings(Settings):
    """The budget that all methods share on a dataset."""

    epochs: int = Field(300, ge=1, le=100_000)
    """Each is one step of Adam on all training rows."""
    lr: float = Field(0.01, gt=0)
    width: int = Field(32, ge=1, le=1024)
    """Of both hidden layers."""
    validation: float = Field(0.2, ge=0, le=0.5)
    """The share of the training rows that chooses how many of the epochs to use. With 0, all are used."""


class SyntheticSettings(Settings):
    protocol: Protocol = "sound"
    """`original` is torchregress's data and seeding, with their weaknesses."""
    train_rows: int = Field(160, ge=FEWEST_TRAINING_ROWS, le=MOST_ROWS)
    calibration_rows: int = Field(100, ge=FEWEST_CALIBRATION_ROWS, le=MOST_ROWS)
    test_rows: int = Field(400, ge=FEWEST_TEST_ROWS, le=MOST_ROWS)
    ood_rows: int = Field(400, ge=FEWEST_TEST_ROWS, le=MOST_ROWS)


class DiabetesSettings(Settings):
    protocol: Protocol = "sound"
    """`original` is torchregress's data and seeding, with their weaknesses."""
    train_rows: int = Field(200, ge=FEWEST_TRAINING_ROWS)
    calibration_rows: int = Field(60, ge=FEWEST_CALIBRATION_ROWS)
    test_rows: int = Field(122, ge=FEWEST_TEST_ROWS)
    ood_rows: int = Field(60, ge=FEWEST_TEST_ROWS)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if (rows := self.train_rows + self.calibration_rows + self.test_rows + self.ood_rows) > 442:
            raise ValueError(f"train_rows, calibration_rows, test_rows and ood_rows come to {rows}, but it has 442")
        return self


class TableSettings(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # A column may be named 2024.

    file: str
    """A CSV file, relative to the suite."""
    target: str
    features: tuple[str, ...] = ()
    """By default, every column but the target and those in `ignore`."""
    ignore: tuple[str, ...] = ()
    ood_file: str | None = None
    """A CSV file of OOD rows, with the same features and target."""
    shift: str | None = None
    """The feature whose most extreme rows are OOD."""
    shift_side: Literal["both", "high", "low"] = "both"
    ood_share: float = Field(0.15, gt=0, le=0.5)
    calibration_share: float = Field(0.2, gt=0, lt=1)
    """Of the rows that are not OOD."""
    test_share: float = Field(0.2, gt=0, lt=1)
    decimal: Literal["auto", "point", "comma"] = "auto"
    encoding: str = "utf-8"
    columns: tuple[str, ...] = added(())
    """The names of all columns, for a file with no header."""
    missing: tuple[str, ...] | None = added(None)
    """The codes of a missing value, such as "?" or -200. Rows with one in a used column are left out."""
    repeats: Literal["auto", "keep", "drop"] = added("auto")
    """What becomes of rows that repeat another. `auto` keeps a few, and refuses many."""

    @field_validator("features", "ignore", "columns", "missing", mode="before")
    @classmethod
    def _one_name_is_a_list(cls, given: object) -> object:
        return [given] if isinstance(given, str | int | float) else given

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.shift is None) == (self.ood_file is None):
            raise ValueError("give either shift, a feature whose extreme rows are OOD, or ood_file")
        if self.ood_file and (unused := {"shift_side", "ood_share"} & self.model_fields_set):
            raise ValueError(f"{min(unused)} goes with shift, not with ood_file")
        if self.features and self.ignore:
            raise ValueError("give either features or ignore")
        if self.calibration_share + self.test_share >= 1:
            raise ValueError("calibration_share and test_share leave no rows to train on")
        return self


class EnsembleSettings(Settings):
    members: int = Field(5, ge=2, le=100)


class DrawSettings(Settings):
    draws: int = Field(50, ge=2, le=1000)
    """The networks that are drawn, once, after training."""


class DropoutSettings(DrawSettings):
    dropout: float = Field(0.15, gt=0, lt=1)


class SwagSettings(DrawSettings):
    scale: float = Field(0.5, gt=0)
    """Times the sum of the diagonal and the low-rank covariance."""
    rank: int = Field(20, ge=2, le=1000)


class BayesianSettings(DrawSettings):
    kl_weight: float = Field(0.2, ge=0)
    initial_log_sd: float = Field(-3.0, le=0)
    lr_factor: float = Field(0.75, gt=0)
    """Times `training.lr`."""
