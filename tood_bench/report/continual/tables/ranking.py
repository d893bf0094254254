"""Every calibrator and detector in one order, over the learners that they have in common."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from tood_bench.calibrators.catalog import CALIBRATORS
from tood_bench.report import names
from tood_bench.report.blocks import Better, Cell, Number, Table, best_in_bold, usual_seeds
from tood_bench.report.continual.columns import Column
from tood_bench.report.continual.grid import ContinualGrid
from tood_bench.report.continual.ranking import common_rows, ranked, ranking_values
from tood_bench.report.seed_groups import HEADLINE, SeedGroup, mean_and_sd
from tood_bench.store import Result

Measure = Callable[[Result], float]

FEWEST_TO_RANK = 4
TOOD = ("mean_shift", "robust_anchor")
TIME_NOTE = (
    "Milliseconds are the median over runs, to fit and to score all images at the last checkpoint, after the forward "
    "pass that all share, on whatever machine scored each. A result that was stored without its time has none."
)
METRICS: dict[str, tuple[str, Better | None]] = {
    "AUROC": (HEADLINE, "higher"),
    "Near": ("avg_inc_auroc_near", "higher"),
    "Far": ("avg_inc_auroc_far", "higher"),
    "FPR@95": ("avg_inc_fpr95", "lower"),
    "FPR@95, ID positive": ("avg_inc_fpr95_id_positive", "lower"),
    "Final AUROC": ("final_auroc", "higher"),
    "OOD forgetting": ("ood_forgetting", None),  # The worst detector often forgets least.
}


def ranking(grid: ContinualGrid) -> Table:
    learners, values = common_rows(grid), ranking_values(grid)
    order = ranked(grid) if len(grid.columns) >= FEWEST_TO_RANK else []
    seed_groups = {column: {row.label: row.seed_groups[column] for row in learners} for column in values}
    everyone = np.array(list(values.values()))

    def of_standing(value: Callable[[np.ndarray], float], digits: int) -> list[Number | None]:
        numbers = {column: _about(seed_groups[column], value(np.array(own)), digits) for column, own in values.items()}
        return [numbers.get(column) for column in order]

    def places(own: np.ndarray) -> np.ndarray:
        return 1 + np.sum(everyone > own, axis=0)

    cells = {"Rank": of_standing(lambda own: 1 + sum(other.mean() > own.mean() for other in everyone), digits=0)}
    for title, (metric, better) in METRICS.items():
        cells[title] = best_in_bold([_over_learners(seed_groups, column, _summary(metric)) for column in order], better)
    oldest = [_over_learners(seed_groups, column, _oldest_task) for column in order]
    cells["Oldest task"] = best_in_bold(oldest, "higher")
    if len(learners) > 1:
        cells["Worst learner"] = best_in_bold(of_standing(np.min, digits=1), "higher")
        cells["Mean place"] = of_standing(lambda own: places(own).mean(), digits=1)
        cells["First places"] = of_standing(lambda own: sum(places(own) == 1), digits=0)
    cells["Milliseconds"] = times = [_milliseconds(seed_groups.get(column, {})) for column in order]
    cells = _filled(cells)

    rows: list[list[Cell]] = [
        [grid.columns[column], *rest, _needs(column)] for column, *rest in zip(order, *cells.values(), strict=True)
    ]
    tood = [label for column, label in grid.columns.items() if column.calibrator in TOOD]
    positive = grid.sample.measurements.conventions.fpr_positive.upper()
    whom = ", ".join(row.label for row in learners)
    notes = [
        f"Ranked by average incremental AUROC, {'as a mean over' if len(learners) > 1 else 'on'} {whom}.",
        f"Near, Far and FPR@95 ({positive} positive) are average incremental too. The best AUROC and FPR are in bold.",
        *(["Oldest task is the first task's AUROC at the last checkpoint."] if any(oldest) else []),
        "Needs is the most that it takes, of: logits, features, the head, running the model, and training.",
        *([TIME_NOTE] if any(times) else []),
        *([f"TOOD's own: {', '.join(tood)}."] if tood else []),
        *(["A calibrator that lacks a learner has no rank."] if len(values) < len(order) else []),
        *grid.column_notes(grid.columns),
    ]
    return Table("ranking", f"{grid.full_title}: the calibrators, ranked", ["Calibrator", *cells, "Needs"], rows, notes)


def worst_ranking(grid: ContinualGrid) -> Table:
    """For a user who does not know which of the learners theirs is like."""
    learners, values = common_rows(grid), ranking_values(grid)
    is_worthwhile = len(learners) > 1 and len(grid.columns) >= FEWEST_TO_RANK
    order = sorted(values, key=lambda column: -min(values[column])) if is_worthwhile else []

    def worst(column: Column, measure: Measure, pick: Callable[..., float]) -> Number | None:
        own = {row.label: row.seed_groups[column] for row in learners}
        value = pick(_learners_means(own, measure))
        return None if np.isnan(value) else _about(own, value, digits=1)

    measures = {title: _summary(METRICS[title][0]) for title in ("AUROC", "Near", "Far")}
    cells = {
        title: best_in_bold([worst(column, measure, np.min) for column in order], "higher")
        for title, measure in (measures | {"Oldest task": _oldest_task}).items()
    }
    cells["OOD forgetting"] = [worst(column, _summary("ood_forgetting"), np.max) for column in order]
    cells = _filled(cells)
    rows: list[list[Cell]] = [
        [grid.columns[column], learners[int(np.argmin(values[column]))].label, *rest]
        for column, *rest in zip(order, *cells.values(), strict=True)
    ]
    notes = [
        f"Each figure is the worst among {', '.join(row.label for row in learners)}. The learner is that of AUROC.",
        *grid.column_notes(order),
    ]
    title = f"{grid.full_title}: the calibrators, ranked by their worst learner"
    return Table("ranking_by_worst", title, ["Calibrator", "Learner", *cells], rows, notes)


def _filled(columns: dict[str, list[Number | None]]) -> dict[str, list[Number | None]]:
    return {title: numbers for title, numbers in columns.items() if any(numbers)}


def _learners_means(seed_groups: Mapping[str, SeedGroup], measure: Measure) -> list[float]:
    return [float(np.mean(list(map(measure, each.results)))) for each in seed_groups.values()]


def _summary(metric: str) -> Measure:
    return lambda result: result.summary.get(metric, np.nan)


def _oldest_task(result: Result) -> float:
    measured = result.measurements
    return float(measured.matrix()[-1, 0]) if measured.conventions.id_images == "by_task" else np.nan


def _milliseconds(seed_groups: Mapping[str, SeedGroup]) -> Number | None:
    last = [result.measurements.score_facts[-1] for each in seed_groups.values() for result in each.results]
    seconds = [facts["seconds"] for facts in last if "seconds" in facts]
    return _about(seed_groups, 1000 * float(np.median(seconds)), digits=0) if seconds else None


def _needs(column: Column) -> str | None:
    """A plug-in is not loaded to ask it."""
    if column.calibrator not in CALIBRATORS.builtins:
        return None
    needs = CALIBRATORS.find(column.calibrator).load().needs
    return next((need for need in ("training", "model", "head", "features") if need in needs), "logits")


def _over_learners(
    seed_groups: Mapping[Column, Mapping[str, SeedGroup]], column: Column, measure: Measure
) -> Number | None:
    """The mean of the learners' means. It has an sd only where they all have the same seeds."""
    own = seed_groups.get(column, {})
    if not own or np.isnan(mean := np.mean(_learners_means(own, measure))):
        return None
    number = _about(own, float(mean), digits=1)
    if any(seed_group.seeds != number.seeds for seed_group in own.values()):
        return number
    values = [list(map(measure, seed_group.results)) for seed_group in own.values()]
    return replace(number, sd=mean_and_sd(zip(number.seeds, np.mean(values, axis=0), strict=True)).sd)


def _about(seed_groups: Mapping[str, SeedGroup], value: float, digits: int) -> Number:
    """A number that rests on several learners' seed groups, with the notes of all of them."""
    seeds = usual_seeds(seed_group.seeds for seed_group in seed_groups.values())
    notes = [
        note if all(note in each.notes for each in seed_groups.values()) else f"{note.removesuffix('.')} ({who})."
        for who, seed_group in seed_groups.items()
        for note in seed_group.notes
    ]
    notes += [
        f"{who} has {names.seeds_phrase(seed_group.seeds)}."
        for who, seed_group in seed_groups.items()
        if seed_group.seeds != seeds
    ]
    value = float(value) if digits else int(value)
    return Number(value, seeds=seeds, notes=tuple(dict.fromkeys(notes)), digits=digits)
