"""The numbers of one table file: the used columns, of the rows that are data."""

import logging
import re
from pathlib import Path

import numpy as np

from tood_bench.errors import UserError, located, some
from tood_bench.outputs import Floats
from tood_bench.regression.leaks import check_features, check_repeats, counts_rows
from tood_bench.regression.numerals import Readings, parse
from tood_bench.regression.settings import TableSettings
from tood_bench.regression.sheet import Sheet, column_name, read_sheet
from tood_bench.regression.summaries import summary_rows

USUAL_MISSING_CODES = (-99, -200, -999, -9999, -99999, -999999, -99.9, -99.99, -999.9, -999.99, 999, 9999, 99999, 999.9)

_PANDAS_INDEX = re.compile(r"unnamed:_\d+(\.\d+)?")


def read_table(
    file: str, settings: TableSettings, folder: Path, known: list[str] | None = None
) -> tuple[list[str], Floats]:
    """The features' names, and their sorted values with the target last. An OOD file has the `known` features."""
    target = column_name(settings.target)
    with located(file):
        sheet = read_sheet(
            folder / Path(file.replace("\\", "/")).expanduser(), settings.encoding, target, settings.columns
        )
        features = known or _features(sheet, settings, target)
        readings = Readings.of(sheet, [*features, target], settings.decimal)
        is_summary = summary_rows(sheet, readings.likeliest())
        if lines := [sheet.lines[row] for row in np.flatnonzero(is_summary)]:
            logging.getLogger(__name__).warning(f"{file}: lines left out as summaries of other rows: {some(lines)}.")
        readings = readings.without(is_summary)
        if not known and not settings.features:
            _check_unnamed(readings.sheet, settings.ignore)
        values = _complete(readings, settings.missing)
        if settings.repeats == "drop":
            values = values[np.sort(np.unique(values, axis=0, return_index=True)[1])]
        if not known:
            named = {column_name(name) for name in (*settings.features, settings.shift or "")}
            vouched = {position for position, name in enumerate(features) if name in named}
            check_features([sheet.heading(name) for name in readings.names], values, vouched)
            if settings.repeats == "auto":
                check_repeats(values)
    return features, values[np.lexsort(values.T)]


def _features(sheet: Sheet, settings: TableSettings, target: str) -> list[str]:
    listed, ignored = ({column_name(name) for name in names} for names in (settings.features, settings.ignore))
    if target in listed:
        raise UserError(f'The target "{target}" cannot also be a feature.')
    if listed:
        return sorted(listed)
    for name in sorted(ignored - set(sheet.names)):
        sheet.column(name)
    names = {name for name in sheet.names if name and not _PANDAS_INDEX.fullmatch(name)}
    if not (features := sorted(names - ignored - {target})):
        raise UserError("It has no feature besides the target.")
    return features


def _check_unnamed(sheet: Sheet, ignore: tuple[str, ...]) -> None:
    """pandas and R write their row names first, under no name. Saved again, that column is "Unnamed: 0"."""
    is_leading = True
    for position, name in enumerate(sheet.names):
        if name and name in map(column_name, ignore):
            continue
        if name and not _PANDAS_INDEX.fullmatch(name):
            is_leading = False
        elif any(cells := [row[position] for row in sheet.rows]) and not ((is_leading or name) and _names_rows(cells)):
            raise UserError(f"Column {position + 1} has values but no name. Name it, or list the features to use.")


def _names_rows(cells: list[str]) -> bool:
    numbers = np.array([parse(cell, "point") for cell in cells])
    is_whole = (numbers == numbers.round()).all()
    is_distinct = len(set(cells)) == len(cells)
    return bool((is_distinct and (is_whole or np.isnan(numbers).all())) or counts_rows(numbers))


def _complete(readings: Readings, missing: tuple[str, ...] | None) -> Floats:
    """The rows with no missing value."""
    if missing:
        readings = readings.without(readings.rows_holding(missing))
    if not readings.sheet.rows:
        raise UserError("No row has a value in every used column. List the emptiest columns under ignore.")
    values = readings.numbers()
    if missing is None:
        _refuse_unnamed_code(readings, values)
    return values


def _refuse_unnamed_code(readings: Readings, values: Floats) -> None:
    for name, column in zip(readings.names, values.T, strict=True):
        for code in {column.min(), column.max()}.intersection(USUAL_MISSING_CODES):
            rest = column[column != code]
            if len(rest) and np.abs(rest - code).min() > np.ptp(rest) > 0:
                line = readings.sheet.lines[int(np.argmax(column == code))]
                raise UserError(
                    f'Line {line}, column "{name}", holds {code:g}, far from all its other values. If that stands '
                    f"for a missing value, set missing to {code:g}. If it is a measurement, set missing to []."
                )
