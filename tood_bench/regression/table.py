"""A user's own table: its columns, its OOD rows, and a fingerprint of its numbers."""

import hashlib
import math
import re
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

from tood_bench.errors import UserError, suggestion
from tood_bench.outputs import Floats
from tood_bench.regression.numerals import read_numbers
from tood_bench.regression.settings import (
    FEWEST_CALIBRATION_ROWS,
    FEWEST_TEST_ROWS,
    FEWEST_TRAINING_ROWS,
    TableSettings,
)
from tood_bench.regression.sheet import Sheet, column_name, read_sheet
from tood_bench.regression.splits import Rows, Sizes, Splits, dealt
from tood_bench.seeds import random_stream

_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|sum):?", re.IGNORECASE)
_MEAN = re.compile(r"(average|mean):?", re.IGNORECASE)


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
    features, values = _read(settings.file, settings, folder)
    description: dict[str, object] = {"dataset.target": target, "dataset.features": features}
    if settings.ood_file:
        _, ood = _read(settings.ood_file, settings, folder, features)
        known = {row.tobytes() for row in values}
        if shared := sum(row.tobytes() in known for row in ood):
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


def _read(file: str, settings: TableSettings, folder: Path, known: list[str] | None = None) -> tuple[list[str], Floats]:
    """The features' names, and their values with the target last."""
    target = column_name(settings.target)
    try:
        sheet = read_sheet(folder / Path(file.replace("\\", "/")).expanduser(), settings.encoding, target)
        features = known or _features(sheet, settings, target)
        values = read_numbers(sheet, [*features, target], settings.decimal)
        _refuse_summary_row(sheet, values)
    except UserError as error:
        raise UserError(f"{file}: {error}") from None
    return features, values[np.lexsort(values.T)]


def _features(sheet: Sheet, settings: TableSettings, target: str) -> list[str]:
    listed, ignored = ({column_name(name) for name in names} for names in (settings.features, settings.ignore))
    if target in listed:
        raise UserError(f'The target "{target}" cannot also be a feature.')
    if listed:
        return sorted(listed)
    for name in sorted(ignored - set(sheet.names)):
        sheet.column(name)
    for position in (position for position, name in enumerate(sheet.names) if not name):
        cells = [row[position] for row in sheet.rows]
        # pandas and R write their row numbers first, under no name.
        is_row_number = position == 0 and all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)
        if any(cells) and not is_row_number:
            raise UserError(f"Column {position + 1} has values but no name. Name it, or list the features to use.")
    if not (features := sorted(set(sheet.names) - ignored - {target, ""})):
        raise UserError("It has no feature besides the target.")
    return features


def _refuse_summary_row(sheet: Sheet, values: Floats) -> None:
    """A row of totals is all numbers, and would pass for the most extreme row of the table."""
    labels = {line: next(filter(None, row)) for line, row in zip(sheet.lines, sheet.rows, strict=True)}
    lines, means = ([line for line, label in labels.items() if kind.fullmatch(label)] for kind in (_TOTAL, _MEAN))
    if len(means) == 1:  # On several rows, "average" is a grade.
        lines += means
    if len(values) > FEWEST_TEST_ROWS and values[-1].all() and np.allclose(values[:-1].sum(0), values[-1], 1e-3, 0):
        lines.append(sheet.lines[-1])
    if lines:
        raise UserError(f"Line {lines[0]} is a total or a mean of other rows. Remove it.")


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
    return math.ceil(Fraction(str(share)) * rows)
