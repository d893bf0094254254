"""How well each calibrator detects outliers: the paper's table, and its parts."""

from collections.abc import Sequence

from tood_bench.report import names
from tood_bench.report.blocks import Better, Table, best_in_bold
from tood_bench.report.continual.conventions import is_pooled
from tood_bench.report.continual.grid import ContinualGrid
from tood_bench.report.continual.tables.layouts import Measure, across, down, summary
from tood_bench.report.seed_groups import HEADLINE
from tood_bench.scoring.summary import GROUPS

BOLD = "Each learner's best is in bold."


def headline(grid: ContinualGrid) -> Table:
    meaning = (
        "The mean over checkpoints." if is_pooled(grid) else "The mean over checkpoints of the mean over seen tasks."
    )
    return _one_metric(grid, "auroc", "average incremental AUROC (%)", HEADLINE, meaning)


def final_auroc(grid: ContinualGrid) -> Table:
    meaning = "At the last checkpoint." if is_pooled(grid) else "The mean over all tasks at the last checkpoint."
    return _one_metric(grid, "final_auroc", "final AUROC (%)", "final_auroc", meaning)


def auroc_by_set(grid: ContinualGrid) -> Table:
    measures = _by_set(grid, "avg_inc_auroc", "higher")
    notes = ["Higher is better.", _weighting(grid), BOLD]
    return down(grid, "auroc_by_set", "average incremental AUROC (%) on each OOD set", measures, notes)


def fpr95_by_set(grid: ContinualGrid) -> Table:
    convention = (
        "OOD is the positive class, as in OpenOOD 1.5: this is the share of ID images that are rejected "
        "when 95% of OOD images are. Papers that take ID as positive report another number. Lower is better."
    )
    measured, positive = grid.sample.measurements, "OOD"
    if measured.conventions.fpr_positive == "id":
        convention, positive = "Lower is better.", "ID"
    measures = _by_set(grid, f"avg_inc_{measured.fpr_name}", "lower")
    title = f"average incremental FPR@95 (%, {positive} positive)"
    return down(grid, "fpr95", title, measures, [convention, _weighting(grid), BOLD])


def aupr(grid: ContinualGrid) -> Table:
    measures = [
        summary(f"AUPR-{side}, {group.title()}", f"avg_inc_aupr_{side}_{group}", "higher")
        for side in ("in", "out")
        for group in GROUPS
    ]
    known = "The pooled" if is_pooled(grid) else "Each task's"
    unknown = "a whole" if grid.sample.measurements.conventions.ood_share == "whole" else "a share of an"
    meaning = (
        f"AUPR-in takes ID as positive, and AUPR-out OOD. {known} test images meet {unknown} OOD set, "
        "so both depend on the sizes of the sets. Higher is better."
    )
    return down(grid, "aupr", "average incremental AUPR (%)", measures, [meaning, BOLD])


def forgetting(grid: ContinualGrid) -> Table:
    measures = [
        summary("Final AUROC", "final_auroc", "higher"),
        summary("OOD forgetting", "ood_forgetting", "lower"),
        summary("Final accuracy", "final_accuracy"),
        summary("Avg. inc. accuracy", "avg_inc_accuracy"),
        summary("Accuracy forgetting", "accuracy_forgetting"),
    ]
    meaning = (
        "OOD forgetting is a task's AUROC when it was learned minus its final AUROC, and is negative for a gain. "
        "A score that starts low has little to forget. "
        "Accuracy forgetting is the fall from a task's best earlier accuracy, at least 0. "
        "Both are means over all tasks but the last. No calibrator changes a prediction, so none changes accuracy."
    )
    return down(
        grid, "forgetting", "OOD forgetting beside accuracy (%)", measures, [meaning, *grid.prediction_notes(), BOLD]
    )


def _one_metric(grid: ContinualGrid, name: str, title: str, metric: str, meaning: str) -> Table:
    numbers = {}
    for row in grid.rows:
        cells = dict(grid.cells(row))
        values = best_in_bold([seed_group.number(metric) for seed_group in cells.values()], "higher")
        numbers[row] = dict(zip(cells, values, strict=True))
    return across(grid, name, title, numbers, [meaning, _weighting(grid), *_epochs(grid), BOLD])


def _epochs(grid: ContinualGrid) -> list[str]:
    """Rows may come from commands with different `--set` values, which nothing else would show."""
    epochs = {row.label: grid.representative(row).first.settings.get("training.epochs") for row in grid.rows}
    known = {label: count for label, count in epochs.items() if count}
    listed = ", ".join(f"{label} {count}" for label, count in known.items())
    return [f"Epochs a task: {listed}."] if len(set(known.values())) > 1 else []


def _groups(grid: ContinualGrid) -> list[str]:
    return [group for group in GROUPS if group in grid.sample.measurements.groups.values()]


def _weighting(grid: ContinualGrid) -> str:
    groups = _groups(grid)
    return (
        "Near-OOD and Far-OOD weigh the same." if len(groups) > 1 else f"There are only {groups[0].title()}-OOD sets."
    )


def _by_set(grid: ContinualGrid, metric: str, better: Better) -> Sequence[Measure]:
    measures = [summary("Overall", metric, better)]
    measures += [summary(group.title(), f"{metric}_{group}", better) for group in _groups(grid)]
    return measures + [
        summary(f"{names.OOD_SETS.get(name, name)} ({group.title()})", f"{metric}_{group}_{name}", better)
        for group in GROUPS
        for name, its_group in grid.sample.measurements.groups.items()
        if its_group == group
    ]
