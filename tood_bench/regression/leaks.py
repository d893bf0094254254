"""What would give a table's target away: row numbers, copies of the target, and rows in two roles."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from tood_bench.errors import UserError
from tood_bench.outputs import Floats
from tood_bench.seeds import random_stream

FEWEST_TELLING_ROWS = 10
MOST_REPEATED_SHARE = 0.25
"""Public tables reach a fifth."""

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?id|index|idx|(row|record|serial|sample)?[\W_]*(no|nr|num|number|names?)?\.?|#)|.*[a-z]I[dD]"
)


def counts_rows(column: Floats) -> bool:
    """Whether a column, in the file's order, numbers the rows: with gaps, shuffled, or starting again."""
    if len(column) < FEWEST_TELLING_ROWS or (column != column.round()).any():
        return False
    rows, distinct, steps = len(column), len(np.unique(column)), np.diff(column)
    if distinct < rows:
        return distinct >= rows / 4 and bool(np.mean(np.abs(steps) == 1) >= 0.9)
    # Measurements in so narrow a range would tie about n² / 2 range times.
    lacks_ties = rows**2 / (2 * np.ptp(column)) > FEWEST_TELLING_ROWS
    return bool(lacks_ties or max(np.mean(steps > 0), np.mean(steps < 0)) >= 0.95)


def check_features(names: Sequence[str], values: Floats, vouched: Collection[int]) -> None:
    """The target is last, and the rows are in the file's order. The user has named the `vouched` columns."""
    target, problems = values[:, -1], []
    if len(values) < FEWEST_TELLING_ROWS or not np.ptp(target):
        return
    advice = "List it under ignore or, if it is a real feature, under features."
    for position, (name, column) in enumerate(zip(names[:-1], values.T[:-1], strict=True)):
        if np.array_equal(column, target):
            problems.append(f'Column "{name}" is a copy of the target. Leave it out, with ignore or features.')
        elif position in vouched:
            continue
        elif counts_rows(column) or _is_named_id(name, column):
            problems.append(f'Column "{name}" looks like row numbers or ids, which can give the target away. {advice}')
        elif _follows(column, target):
            problems.append(f'Column "{name}" rises or falls with the target without fail, as a copy does. {advice}')
    if not problems and (parts := _parts_of_target(values)) and not set(parts) <= set(vouched):
        shown = ", ".join(f'"{names[part]}"' for part in parts)
        problems.append(f"The target is the sum or difference of {shown}. List them under ignore, or under features.")
    if problems:
        raise UserError("\n".join(problems))


def check_repeats(values: Floats) -> None:
    """Copies of a row land on both sides of the split. Where columns have few values, rows repeat by chance."""
    ordered = values[np.lexsort(values.T)]
    unrelated = np.column_stack([ordered[:, :-1], random_stream(0, "repeats").permutation(ordered[:, -1])])
    repeats, by_chance = (len(each) - len(set(_keys(each))) for each in (values, unrelated))
    if repeats - by_chance > MOST_REPEATED_SHARE * len(values):
        raise UserError(
            f"{repeats:,} of its {len(values):,} rows repeat another, so training rows would be tested on. "
            "Set repeats to drop, or to keep if they are separate measurements."
        )


def shared_rows(values: Floats, ood: Floats) -> int:
    """How many OOD rows are in the table. If most are there with other rounding or another target, those count too."""
    features = np.vstack([values, ood])[:, :-1]
    for column in features.T:
        column[:] = column.round(min(_decimals(column[: len(values)]), _decimals(column[len(values) :])))
    keys = _keys(features.astype(np.float32) if np.abs(features).max() < 1e30 else features)
    known = set(keys[: len(values)])
    alike = sum(key in known for key in keys[len(values) :])
    if alike > len(ood) / 2 and len(known) >= 0.9 * len(set(_keys(values))):
        return alike
    known = set(_keys(values))
    return sum(key in known for key in _keys(ood))


def _is_named_id(name: str, column: Floats) -> bool:
    is_whole = (column == column.round()).all()
    return bool(_ID_NAME.fullmatch(name) and is_whole and len(np.unique(column)) >= 0.9 * len(column))


def _follows(column: Floats, target: Floats) -> bool:
    """Whether it is the target in another unit, rounded, ranked or binned."""
    if len(column) - np.unique(column, return_counts=True)[1].max() < FEWEST_TELLING_ROWS:
        return False
    return any((np.diff(signed[np.lexsort((signed, target))]) >= 0).all() for signed in (column, -column))


def _parts_of_target(values: Floats) -> list[int]:
    """The features that add up to the target, if some do."""
    if len(values) < 2 * values.shape[1]:
        return []
    centred = values - values.mean(axis=0)
    sample = centred[:: max(1, len(values) // (10 * values.shape[1] + 1000))]
    signs = np.linalg.lstsq(sample[:, :-1], sample[:, -1], rcond=None)[0].round().clip(-1, 1)
    is_exact = np.abs(centred[:, :-1] @ signs - centred[:, -1]).max() <= 1e-6 * centred[:, -1].std()
    return np.flatnonzero(signs).tolist() if is_exact else []


def _decimals(column: Floats) -> int:
    return next((decimals for decimals in range(12) if (column.round(decimals) == column).all()), 12)


def _keys(rows: np.ndarray) -> list[bytes]:
    return [row.tobytes() for row in rows + 0.0]  # Adding 0 makes -0 into 0.
