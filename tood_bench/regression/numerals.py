"""Numbers as spreadsheets write them. A file has one decimal mark, and where it could be either, none is guessed."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from tood_bench.errors import UserError
from tood_bench.outputs import Floats
from tood_bench.regression.sheet import Sheet

LARGEST_VALUE = 1e100
"""Squares of larger ones could overflow."""

_UNITS = "%$€£¥"
_PLAINER = str.maketrans("\u2212\u00a0\u202f\u2009\u2019", "-   '")


def _pattern(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"\d*|[1-9]\d{{0,2}}(?P<grouping>[{grouping} '])\d{{3}}(?:(?P=grouping)\d{{3}})*"
    number = rf"(?=[{mark}]?\d)(?P<whole>{whole})(?:[{mark}](?P<fraction>\d*))?(?:[eE](?P<exponent>[-+]?\d{{1,3}}))?"
    return re.compile(rf"(?P<sign>[-+]?){number}", re.ASCII)


_PATTERNS = {"point": _pattern(".", ","), "comma": _pattern(",", ".")}


def read_numbers(sheet: Sheet, names: Sequence[str], decimal: str) -> Floats:
    """Rows × the named columns."""
    columns = [sheet.column(name) for name in names]
    if decimal == "auto" and sheet.separator == "," and not any("," in cell for each in columns for cell in each):
        decimal = "point"
    marks = list(_PATTERNS) if decimal == "auto" else [decimal]
    readings = {mark: np.array([[parse(cell, mark) for cell in each] for each in columns]).T for mark in marks}

    def first(where: ArrayLike) -> str:
        row, column = np.argwhere(where)[0]
        cell = columns[column][row]
        return f'line {sheet.lines[row]}, column "{names[column]}", ' + (f'holds "{cell[:40]}"' if cell else "is empty")

    if (unread := np.isnan(list(readings.values())).all(axis=0)).any():
        count = f" ({unread.sum():,} cells in all)" if unread.sum() > 1 else ""
        form = "" if decimal == "auto" else f" with a decimal {decimal}"
        raise UserError(
            f"Every used cell must be a number{form}, but {first(unread)}{count}. "
            "Mend or remove such rows, or list the column under ignore."
        )
    whole = [values for values in readings.values() if not np.isnan(values).any()]
    if not whole:
        point, comma = (first(np.isnan(readings[other])) for other in ("comma", "point"))
        raise UserError(f"It mixes decimal points and commas: {point}, but {comma}.")
    if (unclear := whole[0] != whole[-1]).any():
        raise UserError(
            f"Its decimal mark is unclear: {first(unclear)}, which may be {whole[0][unclear][0]:.15g} or "
            f"{whole[-1][unclear][0]:.15g}. Set decimal to point or comma."
        )
    # Among percentages, a bare 12 may be 12% or 1200%.
    for name, cells, values in zip(names, columns, whole[0].T, strict=True):
        if len(units := {_unit(cell): cell for cell, value in zip(cells, values, strict=True) if value}) > 1:
            raise UserError(f'Column "{name}" mixes units: {" and ".join(units.values())}.')
    return whole[0]


def parse(cell: str, decimal: str) -> float:
    """NaN unless it is a number under this decimal mark."""
    text, unit = cell.translate(_PLAINER), _unit(cell)
    if text.startswith("(") and text.endswith(")"):  # Accountants' minus.
        text = f"-{text[1:-1]}"
    if unit:
        text = re.sub(rf"^([-+]?)[{unit}] ?| ?[{unit}]$", r"\1", text, count=1)
    if not (match := _PATTERNS[decimal].fullmatch(text)):
        return np.nan
    whole = match["whole"].replace(match["grouping"], "") if match["grouping"] else match["whole"]
    # Moving the exponent rounds once, so 7% is exactly what 0.07 is.
    exponent = int(match["exponent"] or 0) - 2 * (unit == "%")
    value = float(f"{match['sign']}{whole}.{match['fraction'] or ''}e{exponent}")
    return value + 0.0 if abs(value) <= LARGEST_VALUE else np.nan  # Adding 0 makes -0 into 0, for the fingerprint.


def _unit(cell: str) -> str:
    return next((unit for unit in _UNITS if unit in cell), "")
