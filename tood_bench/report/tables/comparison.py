"""Calibrators against Energy, against their own variants, and against the paper."""

from collections.abc import Sequence
from dataclasses import replace

from tood_bench.report import names
from tood_bench.report.blocks import Cell, Number, Table, best_in_bold
from tood_bench.report.columns import Column
from tood_bench.report.pools import HEADLINE
from tood_bench.report.published import CREDIT, published
from tood_bench.report.study import BASELINE, Study
from tood_bench.report.tables.layouts import Measure, across, summary

PAIRED = (
    "A gain is the mean of each seed's difference from Energy on the same trained model, with Student's 95% interval. "
    "It is bold where the interval excludes 0, with no correction for the number of comparisons. "
    "One seed gives no interval."
)


def gains(study: Study) -> Table:
    numbers = {row: {column: row.gain(column) for column in study.columns} for row in study.rows}
    return across(study, "gains", "gain over Energy in average incremental AUROC (points)", numbers, [PAIRED])


def beside_published(study: Study) -> Table:
    rows: list[list[Cell]] = []
    for row in study.rows:
        for column, pool in study.cells(row):
            theirs, ours = published().get((study.dataset, row.learner, column.calibrator)), pool.number(HEADLINE)
            if theirs and ours:
                difference = replace(ours, value=ours.value - theirs.value, sd=None, signed=True)
                rows.append([row.label, study.columns[column], ours, theirs, difference])
    title = f"{study.full_title}: average incremental AUROC (%), measured here and as published"
    credit = f"The published figures are from {CREDIT}. They are means ± sd over 3 seeds on CIFAR, and one on ImageNet."
    meaning = "The difference is measured minus published."
    header = ["Learner", "Calibrator", "Measured", "Published", "Difference"]
    return Table("published", title, header, rows, [credit, meaning, *study.base_note])


def ablations(study: Study) -> Table:
    """Every variant, so that what no sweep plot shows is still on record."""
    further = [
        summary("Near", "avg_inc_auroc_near"),
        summary("Far", "avg_inc_auroc_far"),
        summary("Final AUROC", "final_auroc"),
        summary("Worst task accepted", "final_accepted_worst_task"),
        Measure("Images in memory", lambda pool: Number(pool.memory_images, digits=0, notes=pool.notes)),
    ]
    return _variants(study, study.every_column, further)


def brief_ablations(study: Study) -> Table:
    """Without Energy's variants, which all have one AUROC."""
    return _variants(study, [c for c in study.every_column if c.calibrator != BASELINE or c in study.columns], [])


def _variants(study: Study, columns: Sequence[Column], further: Sequence[Measure]) -> Table:
    rows: list[list[Cell]] = []
    for row in study.rows if study.is_ablation else []:
        changes = {column: study.changes(column) for column in columns if column in row.pools}
        order = sorted(changes, key=lambda c: (c.place[0], len(changes[c]), names.natural(names.written(changes[c]))))
        headline = best_in_bold([row.pools[column].number(HEADLINE) for column in order], "higher")
        for column, number in zip(order, headline, strict=True):
            rest = [measure.of(row.pools[column]) for measure in further]
            change = names.written(changes[column]) or "base"
            rows.append([row.label, column.title, change, number, row.gain(column), *rest])
    title = f"{study.full_title}: every variant's average incremental AUROC (%)"
    header = ["Learner", "Calibrator", "Change", "AUROC", "Gain over Energy", *(measure.title for measure in further)]
    notes = [*study.column_notes(columns), "Each learner's best AUROC is in bold.", PAIRED]
    return Table("ablations", title, header, rows, notes)
