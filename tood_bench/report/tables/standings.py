"""Every calibrator and detector in one order, over the learners that they have in common."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from tood_bench.report import names
from tood_bench.report.blocks import Better, Cell, Number, Table, best_in_bold, usual_seeds
from tood_bench.report.columns import Column
from tood_bench.report.pools import HEADLINE, Pool, mean_and_sd
from tood_bench.report.ranking import common_rows, ranked, standings
from tood_bench.report.study import Study

FEWEST_TO_RANK = 4
TOOD = ("mean_shift", "robust_anchor")
METRICS: dict[str, tuple[str, Better | None]] = {
    "AUROC": (HEADLINE, "higher"),
    "Near": ("avg_inc_auroc_near", "higher"),
    "Far": ("avg_inc_auroc_far", "higher"),
    "FPR@95": ("avg_inc_fpr95", "lower"),
    "Final AUROC": ("final_auroc", "higher"),
    "OOD forgetting": ("ood_forgetting", None),  # The worst detector often forgets least.
}


def ranking(study: Study) -> Table:
    learners, values = common_rows(study), standings(study)
    order = ranked(study) if len(study.columns) >= FEWEST_TO_RANK else []
    pools = {column: {row.label: row.pools[column] for row in learners} for column in values}
    everyone = np.array(list(values.values()))

    def of_standing(value: Callable[[np.ndarray], float], digits: int) -> list[Number | None]:
        numbers = {column: _about(pools[column], value(np.array(own)), digits) for column, own in values.items()}
        return [numbers.get(column) for column in order]

    def places(own: np.ndarray) -> np.ndarray:
        return 1 + np.sum(everyone > own, axis=0)

    cells = {"Rank": of_standing(lambda own: 1 + sum(other.mean() > own.mean() for other in everyone), digits=0)}
    for title, (metric, better) in METRICS.items():
        cells[title] = best_in_bold([_over_learners(pools, column, metric) for column in order], better)
    if len(learners) > 1:
        cells["Mean place"] = of_standing(lambda own: places(own).mean(), digits=1)
        cells["First places"] = of_standing(lambda own: sum(places(own) == 1), digits=0)
    cells = {title: numbers for title, numbers in cells.items() if any(numbers)}

    rows: list[list[Cell]] = [[study.columns[c], *rest] for c, *rest in zip(order, *cells.values(), strict=True)]
    tood = [label for column, label in study.columns.items() if column.calibrator in TOOD]
    whom = ", ".join(row.label for row in learners)
    notes = [
        f"Ranked by average incremental AUROC, {'as a mean over' if len(learners) > 1 else 'on'} {whom}.",
        "Near, Far and FPR@95 (OOD positive) are average incremental too. The best AUROC and FPR are in bold.",
        *([f"TOOD's own: {', '.join(tood)}."] if tood else []),
        *(["A calibrator that lacks a learner has no rank."] if len(values) < len(order) else []),
        *study.column_notes(study.columns),
    ]
    return Table("ranking", f"{study.full_title}: the calibrators, ranked", ["Calibrator", *cells], rows, notes)


def _over_learners(pools: Mapping[Column, Mapping[str, Pool]], column: Column, metric: str) -> Number | None:
    """The mean of the learners' means. It has an sd only where they all have the same seeds."""
    own = pools.get(column, {})
    means = [number.value for pool in own.values() if (number := pool.number(metric))]
    if not means or len(means) < len(own):
        return None
    number = _about(own, float(np.mean(means)), digits=1)
    if any(pool.seeds != number.seeds for pool in own.values()):
        return number
    by_seed = np.mean([[result.summary[metric] for result in pool.results] for pool in own.values()], axis=0)
    return replace(number, sd=mean_and_sd(dict(zip(number.seeds, by_seed, strict=True))).sd)


def _about(pools: Mapping[str, Pool], value: float, digits: int) -> Number:
    """A number that rests on several learners' pools, with the notes of all of them."""
    seeds = usual_seeds(pool.seeds for pool in pools.values())
    notes = [
        note if all(note in each.notes for each in pools.values()) else f"{note.removesuffix('.')} ({who})."
        for who, pool in pools.items()
        for note in pool.notes
    ]
    notes += [f"{who} has {names.seeds_phrase(pool.seeds)}." for who, pool in pools.items() if pool.seeds != seeds]
    value = float(value) if digits else int(value)
    return Number(value, seeds=seeds, notes=tuple(dict.fromkeys(notes)), digits=digits)
