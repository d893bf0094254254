"""Numbers as spreadsheets write them. A file has one decimal mark, and where it could be either, none is guessed."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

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


@dataclass(frozen=True)
class Readings:
    """Some columns of a sheet, as numbers under each decimal mark that the file may have."""

    sheet: Sheet
    names: Sequence[str]
    decimal: str
    by_mark: Mapping[str, Floats]
    """Rows × the named columns, with NaN where a cell is no number."""

    @classmethod
    def of(cls, sheet: Sheet, names: Sequence[str], decimal: str) -> Readings:
        columns = [sheet.column(name) for name in names]
        if decimal == "auto" and sheet.separator in ", " and not any("," in cell for each in columns for cell in each):
            decimal = "point"
        marks = list(_PATTERNS) if decimal == "auto" else [decimal]
        by_mark = {mark: np.array([[parse(cell, mark) for cell in each] for each in columns]).T for mark in marks}
        return cls(sheet, names, decimal, by_mark)

    def likeliest(self) -> Floats:
        return min(self.by_mark.values(), key=lambda values: np.isnan(values).sum())

    def without(self, is_dropped: NDArray[np.bool_]) -> Readings:
        kept = np.flatnonzero(~is_dropped)
        by_mark = {mark: values[kept] for mark, values in self.by_mark.items()}
        return replace(self, sheet=self.sheet.take(kept.tolist()), by_mark=by_mark)

    def rows_holding(self, codes: Sequence[str]) -> NDArray[np.bool_]:
        """A code that is a number matches however it is written: -200 is also -200,0."""
        texts = {code.strip().casefold() for code in codes}
        is_text = [[cell.casefold() in texts for cell in self.sheet.column(name)] for name in self.names]
        numbers = [next((n for mark in _PATTERNS if not np.isnan(n := parse(code, mark))), np.nan) for code in codes]
        return np.any(is_text, axis=0) | np.isin(self.likeliest(), numbers).any(axis=1)

    def numbers(self) -> Floats:
        """The one reading in which every cell is a number."""
        if (unread := np.isnan(np.stack(list(self.by_mark.values()))).all(axis=0)).any():
            count = f" ({unread.sum():,} cells in all)" if unread.sum() > 1 else ""
            form = "" if self.decimal == "auto" else f" with a decimal {self.decimal}"
            raise UserError(
                f"Every used cell must be a number{form}, but {self._first(unread)}{count}. Mend such rows, "
                'list the column under ignore, or leave the rows out by naming the code, as in missing: ["NA", ""].'
            )
        whole = [values for values in self.by_mark.values() if not np.isnan(values).any()]
        if not whole:
            point, comma = (self._first(np.isnan(self.by_mark[other])) for other in ("comma", "point"))
            raise UserError(f"It mixes decimal points and commas: {point}, but {comma}.")
        if (unclear := whole[0] != whole[-1]).any():
            raise UserError(
                f"Its decimal mark is unclear: {self._first(unclear)}, which may be {whole[0][unclear][0]:.15g} or "
                f"{whole[-1][unclear][0]:.15g}. Set decimal to point or comma."
            )
        # Among percentages, a bare 12 may be 12% or 1200%.
        for name, values in zip(self.names, whole[0].T, strict=True):
            cells = zip(self.sheet.column(name), values, strict=True)
            if len(units := {_unit(cell): cell for cell, value in cells if value}) > 1:
                raise UserError(f'Column "{name}" mixes units: {" and ".join(units.values())}.')
        return whole[0]

    def _first(self, where: ArrayLike) -> str:
        row, column = np.argwhere(where)[0].tolist()
        cell = self.sheet.column(self.names[column])[row]
        place = f'line {self.sheet.lines[row]}, column "{self.names[column]}", '
        return place + (f'holds "{cell[:40]}"' if cell else "is empty")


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
