"""Calibrators against Energy, against their own variants, and against the paper."""

from collections.abc import Sequence
from dataclasses import replace

from tood_bench.report import names
from tood_bench.report.blocks import Cell, Number, Table, best_in_bold
from tood_bench.report.continual.columns import Column
from tood_bench.report.continual.grid import BASELINE, ContinualGrid
from tood_bench.report.continual.published import CREDIT, published
from tood_bench.report.continual.tables.layouts import Measure, across, summary
from tood_bench.report.seed_groups import HEADLINE

PAIRED = (
    "A gain is the mean of each seed's difference from Energy on the same trained model, with Student's 95% interval. "
    "It is bold where the interval excludes 0, with no correction for the number of comparisons. "
    "One seed gives no interval."
)


def gains(grid: ContinualGrid) -> Table:
    numbers = {row: {column: row.gain(column) for column in grid.columns} for row in grid.rows}
    return across(grid, "gains", "gain over Energy in average incremental AUROC (points)", numbers, [PAIRED])


def beside_published(grid: ContinualGrid) -> Table:
    rows: list[list[Cell]] = []
    for row in grid.rows:
        for column, seed_group in grid.cells(row):
            theirs, ours = published().get((grid.dataset, row.learner, column.calibrator)), seed_group.number(HEADLINE)
            if theirs and ours:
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
    for row in grid.rows if grid.is_ablation else []:
        changes = {column: grid.changes(column) for column in columns if column in row.seed_groups}
        order = sorted(changes, key=lambda c: (c.place[0], len(changes[c]), names.natural(names.written(changes[c]))))
        headline = best_in_bold([row.seed_groups[column].number(HEADLINE) for column in order], "higher")
        for column, number in zip(order, headline, strict=True):
            rest = [measure.of(row.seed_groups[column]) for measure in further]
            change = names.written(changes[column]) or "base"
            rows.append([row.label, column.title, change, number, row.gain(column), *rest])
    title = f"{grid.full_title}: every variant's average incremental AUROC (%)"
    header = ["Learner", "Calibrator", "Change", "AUROC", "Gain over Energy", *(measure.title for measure in further)]
    notes = [*grid.column_notes(columns), "Each learner's best AUROC is in bold.", PAIRED]
    return Table("ablations", title, header, rows, notes)
