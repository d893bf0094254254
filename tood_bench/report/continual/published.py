"""What others report. The CSV files hold their figures, none of which was measured here."""

import csv
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from tood_bench.report.blocks import Number

CREDIT = (
    "ElAraby, Nashed and Paull, TOOD: Task-Aware Out-of-Distribution Score Calibration for Continual Learners, "
    "CoLLAs 2026 (arXiv:2607.29592), as given in the authors' talk"
)

ACCURACY_SOURCES = {
    "ranpac": "the tables in RanPAC's repository (McDonnell et al. 2023), which allows about ±1 over seeds and orders",
    "simple_cil": "the authors' log in zhoudw-zdw/RevisitingCIL (Zhou et al. 2023), at every tenth class",
    "slca": "Mammoth's target, which it lists as not yet reproduced. SLCA's code centre-crops its test images",
    "l2p": "Mammoth's target. There a batch votes on its prompts, which reveals the task, so expect less here",
    "pycil": "the plot in PyCIL's README (Zhou et al.), to about ±1. PyCIL also jitters the brightness",
    "pycil_icarl": "PyCIL's plot, to about ±1. Its iCaRL trains with a softmax, and ours with sigmoids",
    "survey": "the plot in zhoudw-zdw/CIL_Survey, to about ±1",
    "foster": "PyCIL's plot and the authors' README (Wang et al. 2022), with AutoAugment and Cutout, which we lack",
}
_ACCURACY_STREAM = "dataset.tasks=10 dataset.first_task=None dataset.task_sizes=None dataset.class_order=1993"


@cache
def published() -> dict[tuple[str, str, str], Number]:
    """The average incremental AUROC, by dataset, learner and calibrator."""
    return {
        (row["dataset"], row["learner"], row["calibrator"]): Number(
            float(row["avg_inc_auroc"]), float(row["sd"]) if row["sd"] else None
        )
        for row in _rows("published.csv")
    }


def paper_settings(dataset: str) -> dict[str, Any]:
    """How the paper's tables were calibrated. ImageNet's memory is not published: it is 7 a class, as on CIFAR-100."""
    return {
        "calibrator.margin": 0.5,
        "calibrator.split": 1,
        "calibration.source": "train",
        "calibration.selection": "random",
        "calibration.augment": True,
        "calibration.memory": {"cifar10": 200, "cifar100": 700, "imagenet": 7000}.get(dataset),
    }


def published_accuracy(dataset: str, learner: str, settings: Mapping[str, Any]) -> dict[str, str] | None:
    """The row for a run's settings. All are of CIFAR-100, in ten tasks of ten and the order of seed 1993."""
    for row in _rows("published_accuracy.csv"):
        wanted = [
            each.split("=") for each in f"{_ACCURACY_STREAM} backbone.name={row['backbone']} {row['settings']}".split()
        ]
        is_same_method = (dataset, learner) == ("cifar100", row["learner"]) and settings.get(
            "backbone.pretrained", True
        )
        if is_same_method and all(str(settings.get(key)) == value for key, value in wanted):
            return row
    return None


@cache
def _rows(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader(files(__package__).joinpath(name).read_text("utf-8").splitlines()))
