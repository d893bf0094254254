"""What the TOOD paper reports. `published.csv` holds its authors' figures, none of which was measured here."""

import csv
from functools import cache
from importlib.resources import files
from typing import Any

from tood_bench.report.blocks import Number

CREDIT = (
    "ElAraby, Nashed and Paull, TOOD: Task-Aware Out-of-Distribution Score Calibration for Continual Learners, "
    "CoLLAs 2026 (arXiv:2607.29592), as given in the authors' talk"
)


@cache
def published() -> dict[tuple[str, str, str], Number]:
    """The average incremental AUROC, by dataset, learner and calibrator."""
    rows = csv.DictReader(files(__package__).joinpath("published.csv").read_text("utf-8").splitlines())
    return {
        (row["dataset"], row["learner"], row["calibrator"]): Number(
            float(row["avg_inc_auroc"]), float(row["sd"]) if row["sd"] else None
        )
        for row in rows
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
