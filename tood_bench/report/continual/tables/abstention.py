"""What a score is worth to a model that may abstain: thresholds, risks and conformal sets."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from tood_bench.report.blocks import Cell, Number, Table
from tood_bench.report.continual.conformal import GUARANTEE, conformal_pools, why_no_guarantee
from tood_bench.report.continual.grid import ContinualGrid
from tood_bench.report.continual.tables.layouts import Measure, down, summary
from tood_bench.report.seed_groups import SeedGroup
from tood_bench.store import Result

MOST_TASK_COLUMNS = 10


def acceptance(grid: ContinualGrid) -> Table:
    def accepted(tasks: slice, seed_group: SeedGroup) -> Number:
        return seed_group.number_of(
            lambda result: np.mean(result.measurements.score_facts[-1]["acceptance"]["tasks"][tasks])
        )

    measures = [
        summary("OOD", "final_accepted_ood", "lower"),
        summary("Mean task", "final_accepted_id"),
        summary("Worst task", "final_accepted_worst_task", "higher"),
        *(Measure(title, partial(accepted, tasks)) for title, tasks in _task_columns(grid).items()),
    ]
    meaning = (
        "At the last checkpoint, with the threshold set to accept 95% of the calibration memory's cross-fitted scores. "
        "Ideally every task is near 95 and OOD is near 0. Read the two together: a lower threshold raises both."
    )
    measures = [replace(measure, of=partial(_noting_no_threshold, measure.of)) for measure in measures]
    return down(grid, "acceptance", "test images that a threshold accepts (%)", measures, [meaning])


def selective(grid: ContinualGrid) -> Table:
    return _selective(grid, "selective", "final", "final selective prediction (%)", "At the last checkpoint.")


def selective_over_stream(grid: ContinualGrid) -> Table:
    title = "average incremental selective prediction (%)"
    return _selective(grid, "selective_avg_inc", "avg_inc", title, "The mean over checkpoints.")


def _selective(grid: ContinualGrid, name: str, prefix: str, title: str, when: str) -> Table:
    measures = [
        summary(f"{heading}{label}", f"{prefix}_{metric}{suffix}", "lower")
        for label, suffix in ((", ID", ""), (", with OOD", "_with_ood"))
        for heading, metric in (("AURC", "aurc"), ("Excess AURC", "excess_aurc"), ("Risk at 20%", "rej20_risk"))
    ]
    measures.insert(3, summary("Coverage at 20%, ID", f"{prefix}_rej20_cov"))
    meaning = (
        f"{when} Risk is the error rate among accepted images, AURC is its mean over all coverages, "
        "and excess AURC is what a perfect ordering would save. Risk at 20% rejects the lowest-scoring fifth. "
        "With OOD, one whole OOD set at a time joins the test images and counts as errors, so its size matters. "
        "Lower risks are better, and each learner's best is in bold."
    )
    return down(grid, name, title, measures, [meaning, *grid.prediction_notes()])


def conformal_coverage(grid: ContinualGrid) -> Table:
    return _conformal(grid, "coverage", "final_conformal_cov90", "coverage (%) of 90% conformal sets", digits=1)


def conformal_size(grid: ContinualGrid) -> Table:
    return _conformal(grid, "size", "final_conformal_size90", "mean size of 90% conformal sets", digits=2)


def _conformal(grid: ContinualGrid, fact: str, metric: str, title: str, digits: int) -> Table:
    def of_tasks(tasks: slice, result: Result) -> float:
        facts = result.measurements.evaluation_facts[-1]
        return float(np.average(facts["conformal"][fact][tasks], weights=facts["test_images"][tasks]))

    columns = _task_columns(grid)
    seed_groups = {row: conformal_pools(grid, row) for row in grid.rows}
    has_memories = any(any(memories) for memories in seed_groups.values())
    rows: list[list[Cell]] = []
    for row, memories in seed_groups.items():
        for memory, seed_group in memories.items():
            reason = why_no_guarantee(seed_group)
            each = [seed_group.number_of(partial(of_tasks, tasks), digits) for tasks in columns.values()]
            guarantee = f"no: {reason}" if reason else "yes"
            rows.append(
                [row.label, *[memory or "base"] * has_memories, guarantee, seed_group.number(metric, digits), *each]
            )
    header = ["Learner", *["Memory"] * has_memories, "Guaranteed", "Overall", *columns]
    notes = ["Split-conformal sets from the calibration memory, at the last checkpoint.", GUARANTEE, *grid.base_note]
    return Table(f"conformal_{fact}", f"{grid.full_title}: {title}", header, rows, notes)


def _task_columns(grid: ContinualGrid) -> dict[str, slice]:
    """A column for each task, or for each stretch of a long stream."""
    stretches = np.array_split(np.arange(grid.tasks), min(grid.tasks, MOST_TASK_COLUMNS))
    return {
        f"Task {each[0]}" if len(each) == 1 else f"Tasks {each[0]}–{each[-1]}": slice(each[0], each[-1] + 1)
        for each in stretches
    }


def _noting_no_threshold(measure: Callable[[SeedGroup], Number | None], seed_group: SeedGroup) -> Number | None:
    number = measure(seed_group)
    if number and any(
        each.measurements.score_facts[-1]["acceptance"]["threshold"] is None for each in seed_group.results
    ):
        return replace(number, notes=(*number.notes, "The calibration memory is too small to reject anything."))
    return number
