"""Describes what a suite tests on, by the content of every image."""

import hashlib

import numpy as np

from tood_bench.continual.freshness import contents_of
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
    if evaluation.tuned:
        validation = evaluation.validation
        images["the val set"] = _contents(validation.test)
        images["the OOD set for tuning"] = _contents(validation.dataset.ood[0][1])
    settings = {
        "image_size": format.size,
        "centre cropping": format.is_cropped,
        "mean": list(format.mean),
        "std": list(format.std),
        "augmentation": format.augmentation,
        **format.added_settings,
        **format.shrinking,
        "calibration.memory": calibration.memory,
        "calibration.source": calibration.source,
        "calibration.augment": calibration.augment,
    }
    return Conditions(class_order=list(stream.order), task_classes=list(stream.sizes), settings=settings, images=images)


def _contents(listing: Listing, rows: Integers | None = None) -> tuple[int, str]:
    rows = np.arange(len(listing)) if rows is None else rows
    hashes = np.stack([listing.labels[rows].astype("<u8"), contents_of(listing).hashes[rows].astype("<u8")])
    return len(rows), hashlib.sha256(hashes.tobytes()).hexdigest()[:16]
