"""Describes what a suite tests on, by the content of every image."""

import hashlib
from pathlib import Path

import numpy as np

from tood_bench.data.listing import Listing
from tood_bench.outputs import Integers
from tood_bench.recording.manifest import MEMORY, Conditions
from tood_bench.recording.sets import SuiteSets


def conditions_of(sets: SuiteSets) -> Conditions:
    stream, evaluation = sets.config.stream, sets.evaluation
    format, calibration = evaluation.dataset.format, evaluation.calibration
    remembered = np.unique(np.concatenate([sets.memory_rows(task) for task in range(stream.tasks)]))
    images = {
        "the test set": _contents(evaluation.test),
        **{f"the {group} OOD set {listing.name}": _contents(listing) for group, listing in evaluation.dataset.ood},
        MEMORY: _contents(sets.memory_listing, remembered),
    }
    settings = {
        "image_size": format.size,
        "centre cropping": format.is_cropped,
        "mean": list(format.mean),
        "std": list(format.std),
        "augmentation": format.augmentation,
        "calibration.memory": calibration.memory,
        "calibration.source": calibration.source,
        "calibration.augment": calibration.augment,
    }
    return Conditions(class_order=list(stream.order), task_classes=list(stream.sizes), settings=settings, images=images)


def _contents(listing: Listing, rows: Integers | None = None) -> tuple[int, str]:
    rows = np.arange(len(listing)) if rows is None else rows
    files, hashed = listing.files(), hashlib.sha256(listing.labels[rows].astype("<i8").tobytes())
    for row in rows:
        hashed.update(Path(files[row]).read_bytes())
    return len(rows), hashed.hexdigest()[:16]
