"""What a table must say where detection is not measured in the usual way."""

from tood_bench.report.continual.grid import ContinualGrid

_MEANINGS = {
    "dataset.ood_share": "The OOD share grows: after t of N tasks, a set of n images gives its first t × floor(n / N).",
    "dataset.id_images": "ID is pooled: the test images of all seen tasks meet an OOD set together.",
    "dataset.fpr_positive": "FPR@95 takes ID as positive: it is the share of OOD images accepted when 95% of ID are.",
}


def convention_notes(grid: ContinualGrid) -> list[str]:
    return [_MEANINGS[key] for key in grid.sample.measurements.conventions.recorded()]


def is_pooled(grid: ContinualGrid) -> bool:
    """Then no task has an AUROC of its own."""
    return grid.sample.measurements.conventions.id_images == "pooled"
