"""Orders a grid's calibrators, so that tables can rank many and figures can show the few that matter."""

from collections import Counter
from collections.abc import Container

import numpy as np

from tood_bench.calibrators.catalog import PAPER_CALIBRATORS
from tood_bench.report.continual.columns import Column
from tood_bench.report.continual.grid import ContinualGrid, Row
from tood_bench.report.seed_groups import HEADLINE

CONTROL = "task_max"


def common_rows(grid: ContinualGrid) -> list[Row]:
    """The learners that most calibrators were scored on. Only a mean over the same learners can rank them."""
    coverage = Counter(tuple(row for row in grid.rows if column in row.seed_groups) for column in grid.columns)
    return list(max(coverage, key=lambda rows: (coverage[rows], len(rows))))


def ranking_values(grid: ContinualGrid) -> dict[Column, list[float]]:
    """Each calibrator's headline AUROC on each of the common rows, best mean first. One that lacks a row is absent."""
    rows = common_rows(grid)
    values = {
        column: [row.seed_groups[column].number_of(lambda result: result.summary[HEADLINE]).value for row in rows]
        for column in grid.columns
        if all(column in row.seed_groups for row in rows)
    }
    return dict(sorted(values.items(), key=lambda item: -np.mean(item[1])))


def ranked(grid: ContinualGrid) -> list[Column]:
    return list(dict.fromkeys([*ranking_values(grid), *grid.columns]))


def featured(grid: ContinualGrid, limit: int, among: Container[Column] | None = None) -> list[Column]:
    """As many calibrators as a figure has room for: the paper's, then the best of the rest, then the control."""
    order = [column for column in ranked(grid) if among is None or column in among]
    order.sort(key=lambda column: (column.calibrator not in PAPER_CALIBRATORS, column.calibrator == CONTROL))
    return [column for column in grid.columns if column in order[:limit]]
