"""Calibrators against a baseline, against their own variants, and against the paper."""

import math
from collections.abc import Sequence
from dataclasses import replace

from tood_bench.report import names
from tood_bench.report.blocks import Cell, Number, Table, best_in_bold
from tood_bench.report.continual.columns import Column
from tood_bench.report.continual.grid import BASELINE, ContinualGrid, Row
from tood_bench.report.continual.published import CREDIT, published
from tood_bench.report.continual.tables.layouts import Measure, across, summary
from tood_bench.report.seed_groups import HEADLINE, holm

SIGNIFICANT = 0.05


def gains(grid: ContinualGrid) -> Table:
    title = f"gain over {grid.baseline_title} in average incremental AUROC (points)"
    return across(grid, "gains", title, _tested_gains(grid, list(grid.columns))[0], [_paired(grid)])


def significance(grid: ContinualGrid) -> Table:
    _, adjusted = _tested_gains(grid, list(grid.columns))
    numbers = {
        row: {
            c: Number(math.ceil(1000 * adjusted[row, c]) / 1000, digits=3) if (row, c) in adjusted else None
            for c in grid.columns
        }
        for row in grid.rows
    }
    note = (
        f"Student's paired test, two-sided, with Holm's correction for these {len(adjusted)} comparisons. Rounded up."
    )
    return across(grid, "significance", f"p-values of the gains over {grid.baseline_title}", numbers, [note])


def _tested_gains(
    grid: ContinualGrid, columns: Sequence[Column]
) -> tuple[dict[Row, dict[Column, Number | None]], dict[tuple[Row, Column], float]]:
    """A table's gains, bold where they are significant, and their adjusted p-values."""
    found = {(row, column): gain for row in grid.rows for column in columns if (gain := grid.gain(row, column))}
    adjusted = holm(found)
    marked = {cell: replace(gain, bold=adjusted.get(cell, 1) < SIGNIFICANT) for cell, gain in found.items()}
    return {row: {column: marked.get((row, column)) for column in columns} for row in grid.rows}, adjusted


def _paired(grid: ContinualGrid) -> str:
    return (
        f"A gain is the mean of each seed's difference from {grid.baseline_title} on the same trained model, with "
        "Student's 95% interval. It is bold where p < 0.05 after Holm's correction for all gains in the table. "
        "One seed gives no interval."
    )


def beside_published(grid: ContinualGrid) -> Table:
    rows: list[list[Cell]] = []
    for row in grid.rows:
        for column, seed_group in grid.cells(row):
            theirs, ours = published().get((grid.dataset, row.learner, column.calibrator)), seed_group.number(HEADLINE)
            if theirs and ours and not column.is_tuned:
                difference = replace(ours, value=ours.value - theirs.value, sd=None, signed=True)
                rows.append([row.label, grid.columns[column], ours, theirs, difference])
    title = f"{grid.full_title}: average incremental AUROC (%), measured here and as published"
    credit = f"The published figures are from {CREDIT}. They are means ± sd over 3 seeds on CIFAR, and one on ImageNet."
    meaning = "The difference is measured minus published."
    header = ["Learner", "Calibrator", "Measured", "Published", "Difference"]
    return Table("published", title, header, rows, [credit, meaning, *grid.base_note])


def ablations(grid: ContinualGrid) -> Table:
    """Every variant, so that what no sweep plot shows is still on record."""
    further = [
        summary("Near", "avg_inc_auroc_near"),
        summary("Far", "avg_inc_auroc_far"),
        summary("Final AUROC", "final_auroc"),
        summary("Worst task accepted", "final_accepted_worst_task"),
        Measure(
            "Images in memory", lambda seed_group: Number(seed_group.memory_images, digits=0, notes=seed_group.notes)
        ),
    ]
    return _variants(grid, grid.every_column, further)


def brief_ablations(grid: ContinualGrid) -> Table:
    """Without Energy's variants, which all have one AUROC."""
    return _variants(grid, [c for c in grid.every_column if c.calibrator != BASELINE or c in grid.columns], [])


def _variants(grid: ContinualGrid, columns: Sequence[Column], further: Sequence[Measure]) -> Table:
    rows: list[list[Cell]] = []
    gained, _ = _tested_gains(grid, columns if grid.is_ablation else [])
    for row in grid.rows if grid.is_ablation else []:
        changes = {column: grid.changes(column) for column in columns if column in row.seed_groups}
        order = sorted(changes, key=lambda c: (c.place[0], len(changes[c]), names.natural(names.written(changes[c]))))
        headline = best_in_bold([row.seed_groups[column].number(HEADLINE) for column in order], "higher")
        for column, number in zip(order, headline, strict=True):
            rest = [measure.of(row.seed_groups[column]) for measure in further]
            change = names.written(changes[column]) or "base"
            rows.append([row.label, column.title, change, number, gained[row][column], *rest])
    title = f"{grid.full_title}: every variant's average incremental AUROC (%)"
    header = [
        "Learner",
        "Calibrator",
        "Change",
        "AUROC",
        f"Gain over {grid.baseline_title}",
        *(measure.title for measure in further),
    ]
    notes = [*grid.column_notes(columns), "Each learner's best AUROC is in bold.", _paired(grid)]
    return Table("ablations", title, header, rows, notes)
