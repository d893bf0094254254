"""Rows that summarise a table. A total is all numbers, and would pass for the most extreme row."""

import re
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from tood_bench.errors import UserError
from tood_bench.outputs import Floats
from tood_bench.regression.sheet import Sheet

MOST_SUMMARY_ROWS = 10
"""At each end of a table."""
FEWEST_SUMMARISED_ROWS = 10
LARGEST_CHANCE = 1e-3
"""Of an ordinary row matching the means, for a row with no label to count as a summary."""
LARGEST_LABELLED_CHANCE = 0.1

_TOTAL = r"(grand|sub)?[ -]?totals?|sums?"
_MEAN = r"averages?|avg|means?"
_OTHER = r"overall|all|median|min(imum)?|max(imum)?|count|n|sd|st\.? ?d(ev)?|standard deviation|variance|(25|50|75)%"
_SURE_TOTAL, _SURE_LABEL = (re.compile(rf"(?i)({words})[.:]?") for words in (_TOTAL, f"{_TOTAL}|{_MEAN}"))
_ANY_TOTAL = re.compile(rf"(?i)\b({_TOTAL})\b")
_LABEL = re.compile(rf"(?i).*\b({_TOTAL}|{_MEAN})\b.*|({_OTHER})[.:]?")

Mask = NDArray[np.bool_]


def summary_rows(sheet: Sheet, values: Floats) -> Mask:
    """`values` are the used columns, with NaN where a cell is no number. Arithmetic decides, and a label helps."""
    labels = {row: label for row, cells in enumerate(sheet.rows) if (label := _label(cells))}
    counts = Counter(label.lower() for label in labels.values())
    # On several rows, "average" is a grade, and "total" may be a kind unless it starts its row.
    sure = [
        row
        for row, label in labels.items()
        if (counts[label.lower()] == 1 and _SURE_LABEL.fullmatch(label))
        or _SURE_TOTAL.fullmatch(next(filter(None, sheet.rows[row])))
    ]
    totals = {row: label for row, label in labels.items() if _ANY_TOTAL.search(label)}
    is_summary = _group_summaries(values, labels) | _group_summaries(values, totals)
    is_summary[sure] |= np.isnan(values[sure]).any(axis=1)
    for direction in (1, -1):
        rows = np.flatnonzero(~is_summary)[::direction]
        is_labelled = np.isin(rows, [row for row, label in labels.items() if counts[label.lower()] == 1])
        is_summary[rows[len(rows) - _closing_rows(values[rows], is_labelled) :]] = True
    rows = np.flatnonzero(~is_summary)
    is_summary[rows[_sorted_in_totals(values[rows])]] = True
    if len(plain := np.delete(np.nan_to_num(values), [*labels, *np.flatnonzero(is_summary)], axis=0)):
        extremes = np.array([plain.min(axis=0), plain.max(axis=0)])
        sure += [row for row in totals if not _could_be_data(values[row], extremes)]
    if unclear := [row for row in sure if not is_summary[row]]:
        raise UserError(
            f"Line {sheet.lines[unclear[0]]} is a total or a mean by its label, but not by its numbers. "
            f'Remove it or, if it is data, change "{labels[unclear[0]]}".'
        )
    return is_summary


def _label(cells: list[str]) -> str:
    return next((cell for cell in cells if cell and not cell[-1].isdigit() and _LABEL.fullmatch(cell[:200])), "")


def _group_summaries(values: Floats, labels: dict[int, str]) -> Mask:
    """Labelled rows that sum or average the group above them, as a spreadsheet's subtotals do."""
    is_summary = np.zeros(len(values), dtype=bool)
    start, group = 0, values[:0]
    for row, label in labels.items():
        group = values[start:row] if row > start else group
        start = row + 1
        if len(group) and np.isfinite(group).any(axis=0).all():
            is_total = _is_total(values[row], np.nansum(group, axis=0), len(group))
            is_mean = _is_near(values[row], np.nanmean(group, axis=0))
            # Among whole numbers, an ordinary row is often the rounded mean of a few others.
            is_sum = _ANY_TOTAL.search(label) and is_total.any()
            is_telling = bool(is_sum) or (len(group) > 1 and _chance(values[row], group) < LARGEST_LABELLED_CHANCE)
            is_summary[row] = is_telling and _holds(is_total | is_mean, values[row])
    # A label marks summaries on all its rows or on none.
    of_data = {label for row, label in labels.items() if not is_summary[row]}
    is_summary[[row for row, label in labels.items() if label in of_data]] = False
    return is_summary


def _closing_rows(values: Floats, is_labelled: Mask) -> int:
    """How many of the last rows are statistics of all those before them."""
    for count in range(min(MOST_SUMMARY_ROWS, len(values) - FEWEST_SUMMARISED_ROWS), 0, -1):
        is_numeric = np.isfinite(values[:-count]).sum(axis=0) > 1
        data, block = values[:-count, is_numeric], values[-count:, is_numeric]
        total, mean = np.nansum(data, axis=0), np.nanmean(data, axis=0)
        are_sure = [
            labelled or _is_plain_summary(row, data, total, mean)
            for row, labelled in zip(block, is_labelled[-count:], strict=True)
        ]
        if not any(are_sure) or not is_numeric.any():
            continue
        spreads = [spread(data, axis=0, ddof=ddof) for spread in (np.nanstd, np.nanvar) for ddof in (0, 1)]
        quartiles = np.nanpercentile(data, [0, 25, 50, 75, 100], axis=0)
        statistics = np.vstack([mean, *spreads, quartiles, np.isfinite(data).sum(axis=0)])
        matches = [np.vstack([_is_total(row, total, len(data)), _is_near(row, statistics)]) for row in block]
        # A labelled row may sum one column and average the next. Any other holds one statistic throughout.
        if all(
            _holds(np.logical_or.reduce(match), row) if is_sure else any(_holds(each, row) for each in match)
            for row, match, is_sure in zip(block, matches, are_sure, strict=True)
        ) and (are_sure[0] or _chance(block[0], data) < LARGEST_CHANCE or not _could_be_data(block[0], data)):
            return count
    return 0


def _is_plain_summary(row: Floats, data: Floats, total: Floats, mean: Floats) -> bool:
    """Whether it holds sums and means, beyond what chance would give."""
    is_total = _is_total(row, total, len(data))
    if not _holds(is_total | _is_near(row, mean), row):
        return False
    return not _could_be_data(row, data) or _chance(row, data) < LARGEST_CHANCE


def _sorted_in_totals(values: Floats) -> Mask:
    """A total that sorting has moved among the rows is half of each column's sum."""
    if len(values) <= FEWEST_SUMMARISED_ROWS:
        return np.zeros(len(values), dtype=bool)
    is_half = np.isclose(2 * values, np.nansum(values, axis=0), rtol=1e-3, atol=0).all(axis=1)
    return is_half & (values != 0).all(axis=1)


def _could_be_data(row: Floats, data: Floats) -> bool:
    low, high = np.nanmin(data, axis=0), np.nanmax(data, axis=0)
    return not ((row < low - (high - low)) | (row > high + (high - low))).any()


def _chance(row: Floats, data: Floats) -> float:
    """Roughly, that an ordinary row agrees with given numbers to the digits that this one shows."""
    width = 2.5 * np.nanstd(data, axis=0)
    is_telling = np.isfinite(row) & (width > 0)
    return float(np.minimum(_last_digit(row)[is_telling] / width[is_telling], 1).prod())


def _holds(is_match: Mask, row: Floats) -> bool:
    is_number = np.isfinite(row)
    return bool(is_number.any() and is_match[is_number].all())


def _is_total(row: Floats, total: Floats, rows: int) -> Mask:
    """A sheet sums more digits than it saves, so the error may grow with the rows."""
    slack = _last_digit(row) * rows**0.5
    return _is_near(row, total) | (np.abs(row - total) <= np.minimum(slack, 0.01 * np.abs(total)))


def _is_near(row: Floats, statistics: Floats) -> Mask:
    return np.abs(row - statistics) <= 0.6 * _last_digit(row) + 1e-9 * np.abs(row)


def _last_digit(row: Floats) -> Floats:
    """The unit of each number's last decimal, down to the sixth."""
    units = 10.0 ** -np.arange(7)
    is_exact = np.array([row.round(decimals) == row for decimals in range(len(units))])
    return np.where(is_exact.any(axis=0), units[is_exact.argmax(axis=0)], units[-1])
