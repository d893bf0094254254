"""Calibrators against Energy, against each other, against their own variants, and against the paper."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from tood_bench.report import names
from tood_bench.report.blocks import Cell, Number, Table, best_in_bold, usual_seeds
from tood_bench.report.columns import Column
from tood_bench.report.pools import HEADLINE
from tood_bench.report.published import CREDIT, published
from tood_bench.report.ranking import common_rows, ranked, standings
from tood_bench.report.study import BASELINE, Study
from tood_bench.report.tables.layouts import across

PAIRED = (
    "A gain is the mean of each seed's difference from Energy on the same trained model, with Student's 95% interval. "
    "It is bold where the interval excludes 0, with no correction for the number of comparisons. "
    "One seed gives no interval."
)
FEWEST_TO_RANK = 4


def gains(study: Study) -> Table:
    numbers = {row: {column: row.gain(column) for column in study.columns} for row in study.rows}
    return across(study, "gains", "gain over Energy in average incremental AUROC (points)", numbers, [PAIRED])


def ranking(study: Study) -> Table:
    learners, values = common_rows(study), standings(study)
    everyone = np.array(list(values.values()))

    def standing(column: Column) -> list[Cell]:
        if column not in values:
            return [None] * 4
        own, pools = np.array(values[column]), {row.label: row.pools[column] for row in learners}
        rank, places = 1 + np.sum(everyone.mean(axis=1) > own.mean()), 1 + np.sum(everyone > own, axis=0)
        seeds = usual_seeds(pool.seeds for pool in pools.values())
        notes = [note for pool in pools.values() for note in pool.notes]
        notes += [f"{who} has {names.seeds_phrase(pool.seeds)}." for who, pool in pools.items() if pool.seeds != seeds]
        number = partial(Number, seeds=seeds, notes=tuple(dict.fromkeys(notes)))
        return [
            number(int(rank), digits=0),
            number(own.mean()),
            number(places.mean()),
            number(int(sum(places == 1)), digits=0),
        ]

    columns = ranked(study) if len(study.columns) >= FEWEST_TO_RANK else []
    rows = [[study.columns[column], *standing(column)] for column in columns]
    meaning = (
        f"Ranked by the mean, over {', '.join(row.label for row in learners)}, of the main table's values. "
        "A calibrator that lacks one of these learners has no rank."
    )
    header = ["Calibrator", "Rank", "Mean AUROC", "Mean place", "First places"]
    return Table("ranking", f"{study.full_title}: the calibrators, ranked", header, rows, [meaning, *study.base_note])


def beside_published(study: Study) -> Table:
    rows: list[list[Cell]] = []
    for row in study.rows:
        for column, pool in study.cells(row):
            theirs, ours = published().get((study.dataset, row.learner, column.calibrator)), pool.number(HEADLINE)
            if theirs and ours:
                difference = replace(ours, value=ours.value - theirs.value, sd=None, signed=True)
                rows.append([row.label, study.columns[column], ours, difference, theirs])
    title = f"{study.full_title}: average incremental AUROC (%), measured here and as published"
    credit = f"The published figures are from {CREDIT}. They are means ± sd over 3 seeds on CIFAR, and one on ImageNet."
    header = ["Learner", "Calibrator", "Measured", "Measured − published", "Published"]
    return Table("published", title, header, rows, [credit, *study.base_note])


def ablations(study: Study) -> Table:
    """Every variant, so that what no sweep plot shows is still on record."""
    further = {
        "Near": "avg_inc_auroc_near",
        "Far": "avg_inc_auroc_far",
        "Final AUROC": "final_auroc",
        "Worst task accepted": "final_accepted_worst_task",
    }
    return _variants(study, study.every_column, further)


def brief_ablations(study: Study) -> Table:
    """Without Energy's variants, which all have one AUROC."""
    return _variants(study, [c for c in study.every_column if c.calibrator != BASELINE or c in study.columns], {})


def _variants(study: Study, columns: Sequence[Column], further: dict[str, str]) -> Table:
    rows: list[list[Cell]] = []
    for row in study.rows if study.is_ablation else []:
        changes = {column: study.changes(column) for column in columns if column in row.pools}
        order = sorted(changes, key=lambda c: (c.place[0], len(changes[c]), names.natural(names.written(changes[c]))))
        headline = best_in_bold([row.pools[column].number(HEADLINE) for column in order], "higher")
        for column, number in zip(order, headline, strict=True):
            rest = [row.pools[column].number(metric) for metric in further.values()]
            change = names.written(changes[column]) or "base"
            rows.append([row.label, column.title, change, number, row.gain(column), *rest])
    title = f"{study.full_title}: every variant's average incremental AUROC (%)"
    header = ["Learner", "Calibrator", "Change", "AUROC", "Gain over Energy", *further]
    return Table("ablations", title, header, rows, [*study.base_note, "Each learner's best AUROC is in bold.", PAIRED])
