"""How well each calibrator detects outliers: the paper's table, and its parts."""

from collections.abc import Sequence

from tood_bench.report import names
from tood_bench.report.blocks import Better, Table, best_in_bold
from tood_bench.report.pools import HEADLINE
from tood_bench.report.study import Study
from tood_bench.report.tables.layouts import Measure, across, down, summary
from tood_bench.scoring.summary import GROUPS

BOLD = "Each learner's best is in bold."


def headline(study: Study) -> Table:
    meaning = "The mean over checkpoints of the mean over seen tasks."
    return _one_metric(study, "auroc", "average incremental AUROC (%)", HEADLINE, meaning)


def final_auroc(study: Study) -> Table:
    meaning = "The mean over all tasks at the last checkpoint."
    return _one_metric(study, "final_auroc", "final AUROC (%)", "final_auroc", meaning)


def auroc_by_set(study: Study) -> Table:
    measures = _by_set(study, "avg_inc_auroc", "higher")
    notes = ["Higher is better.", _weighting(study), BOLD]
    return down(study, "auroc_by_set", "average incremental AUROC (%) on each OOD set", measures, notes)


def fpr95_by_set(study: Study) -> Table:
    convention = (
        "OOD is the positive class, as in OpenOOD 1.5: this is the share of ID images that are rejected "
        "when 95% of OOD images are. Papers that take ID as positive report another number. Lower is better."
    )
    measures = _by_set(study, "avg_inc_fpr95", "lower")
    title = "average incremental FPR@95 (%, OOD positive)"
    return down(study, "fpr95", title, measures, [convention, _weighting(study), BOLD])


def aupr(study: Study) -> Table:
    measures = [
        summary(f"AUPR-{side}, {group.title()}", f"avg_inc_aupr_{side}_{group}", "higher")
        for side in ("in", "out")
        for group in GROUPS
    ]
    meaning = (
        "AUPR-in takes ID as positive, and AUPR-out OOD. Each task's test images meet a whole OOD set, "
        "so both depend on the sizes of the sets. Higher is better."
    )
    return down(study, "aupr", "average incremental AUPR (%)", measures, [meaning, BOLD])


def forgetting(study: Study) -> Table:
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
    return down(study, "forgetting", "OOD forgetting beside accuracy (%)", measures, [meaning, BOLD])


def _one_metric(study: Study, name: str, title: str, metric: str, meaning: str) -> Table:
    numbers = {}
    for row in study.rows:
        cells = dict(study.cells(row))
        values = best_in_bold([pool.number(metric) for pool in cells.values()], "higher")
        numbers[row] = dict(zip(cells, values, strict=True))
    return across(study, name, title, numbers, [meaning, _weighting(study), *_epochs(study), BOLD])


def _epochs(study: Study) -> list[str]:
    """Rows may come from commands with different `--set` values, which nothing else would show."""
    epochs = {row.label: study.representative(row).first.settings.get("training.epochs") for row in study.rows}
    known = {label: count for label, count in epochs.items() if count}
    listed = ", ".join(f"{label} {count}" for label, count in known.items())
    return [f"Epochs a task: {listed}."] if len(set(known.values())) > 1 else []


def _groups(study: Study) -> list[str]:
    return [group for group in GROUPS if group in study.sample.measurements.groups.values()]


def _weighting(study: Study) -> str:
    groups = _groups(study)
    return (
        "Near-OOD and Far-OOD weigh the same." if len(groups) > 1 else f"There are only {groups[0].title()}-OOD sets."
    )


def _by_set(study: Study, metric: str, better: Better) -> Sequence[Measure]:
    measures = [summary("Overall", metric, better)]
    measures += [summary(group.title(), f"{metric}_{group}", better) for group in _groups(study)]
    return measures + [
        summary(f"{names.OOD_SETS.get(name, name)} ({group.title()})", f"{metric}_{group}_{name}", better)
        for group in GROUPS
        for name, its_group in study.sample.measurements.groups.items()
        if its_group == group
    ]
