"""A user's own table: its columns, its OOD rows, and a fingerprint of its numbers."""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tood_bench.errors import UserError, suggestion
from tood_bench.outputs import Floats
from tood_bench.regression.leaks import shared_rows
from tood_bench.regression.reading import read_table
from tood_bench.regression.settings import (
    FEWEST_CALIBRATION_ROWS,
    FEWEST_TEST_ROWS,
    FEWEST_TRAINING_ROWS,
    TableSettings,
)
from tood_bench.regression.sheet import column_name
from tood_bench.regression.splits import Rows, Sizes, Splits, dealt
from tood_bench.seeds import random_stream
from tood_bench.shares import exact_share


@dataclass(frozen=True)
class TableSource:
    familiar: Rows
    ood: Rows
    sizes: Sizes
    description: dict[str, object]
    follows_torchregress: bool = False

    def identity(self) -> object:
        return self.description

    def recorded(self) -> dict[str, object]:
        return self.description

    def splits(self, seed: int) -> Splits:
        order = random_stream(seed, "split").permutation(len(self.familiar))
        return dealt(self.familiar, self.ood, order, self.sizes).standardised(features=True, targets=True)


def open_table(settings: TableSettings, folder: Path) -> TableSource:
    """Rows and columns are put in an order of our own, so that sorting a sheet changes no result."""
    target = column_name(settings.target)
    features, values = read_table(settings.file, settings, folder)
    description: dict[str, object] = {"dataset.target": target, "dataset.features": features}
    if settings.ood_file:
        _, ood = read_table(settings.ood_file, settings, folder, features)
        if shared := shared_rows(values, ood):
            raise UserError(f"{shared:,} rows of {settings.ood_file} are also in {settings.file}, so they are not OOD.")
    else:
        shift = column_name(settings.shift or "")
        if shift not in features:
            raise UserError(f'shift must be a feature, and "{shift}" is not. {suggestion(shift, features)}')
        is_ood = _extreme(values[:, features.index(shift)], settings)
        values, ood = values[~is_ood], values[is_ood]
        description |= {"dataset.shift": shift, "dataset.shift_side": settings.shift_side}

    sizes = _sizes(len(values), len(ood), settings)
    if not np.ptp(values[:, -1]):
        raise UserError(f'The target "{target}" is the same in every row that is not OOD.')
    description |= {f"dataset.{part}_rows": rows for part, rows in vars(sizes).items()}
    description["fingerprint.table"] = hashlib.sha256(np.vstack([values, ood]).astype("<f8").tobytes()).hexdigest()[:16]
    return TableSource(Rows(values[:, :-1], values[:, -1]), Rows(ood[:, :-1], ood[:, -1]), sizes, description)


def _extreme(values: Floats, settings: TableSettings) -> np.ndarray:
    """Rows that tie with the last one chosen are OOD too: no value may lie on both sides."""
    distance = {"both": np.abs(values - values.mean()), "high": values, "low": -values}[settings.shift_side]
    is_ood = distance >= np.sort(distance)[-_share(settings.ood_share, len(values))]
    if is_ood.sum() > math.ceil(len(values) / 2):
        raise UserError(
            f'"{settings.shift}" has so many equal values that {is_ood.sum():,} of the {len(values):,} rows '
            "would be OOD. Choose another shift, shift_side or ood_share."
        )
    return is_ood


def _sizes(familiar: int, ood: int, settings: TableSettings) -> Sizes:
    calibration, test = _share(settings.calibration_share, familiar), _share(settings.test_share, familiar)
    sizes = Sizes(familiar - calibration - test, calibration, test, ood)
    fewest = Sizes(FEWEST_TRAINING_ROWS, FEWEST_CALIBRATION_ROWS, FEWEST_TEST_ROWS, FEWEST_TEST_ROWS)
    if any(rows < vars(fewest)[part] for part, rows in vars(sizes).items()):
        given, needed = ("{train}, {calibration}, {test} and {ood}".format(**vars(each)) for each in (sizes, fewest))
        raise UserError(
            f"{settings.file} is too small: it gives {given} training, calibration, test and OOD rows, "
            f"and a run needs {needed}."
        )
    return sizes


def _share(share: float, rows: int) -> int:
    return math.ceil(exact_share(share) * rows)
