"""Ways to choose the images that a learner keeps."""

from dataclasses import dataclass

import numpy as np
import torch.nn.functional as F

from tood_bench.data.listing import rank_within_class
from tood_bench.learners.base import Learner
from tood_bench.outputs import Floats, Integers


def renewed_exemplars(
    learner: Learner, selection: str, herding_steps: int | None = None, *, among: Integers | None = None
) -> Integers:
    """The old exemplars and the task's images, or some of them, cut to each class's quota. The best come first."""
    task, labels = learner.task, learner.data.labels
    images = task.images if among is None else among
    quota = learner.settings.exemplars_of_class(task.seen)
    if selection == "herding":
        features = F.normalize(learner.features_of(images)).cpu().numpy()
        new = images[herd_classes(features, labels[images], quota, herding_steps)]
    else:
        new = learner.random.permutation(images)
    candidates = np.concatenate([learner.exemplars, new])
    if selection == "random_by_task":
        tasks = learner.data.task_of_class[labels[candidates]]
        return candidates[rank_within_class(tasks) < learner.settings.memory // (task.number + 1)]
    return candidates[rank_within_class(labels[candidates]) < quota]


def herd_classes(features: Floats, labels: Integers, quota: int, steps: int | None = None) -> Integers:
    """The rows that herding picks, class after class."""
    classes = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    return np.concatenate([rows[herd(features[rows], quota, steps)] for rows in classes])


def herd(features: Floats, quota: int, steps: int | None = None) -> Integers:
    """Rows of unit-length features, each picked to bring the mean of the picks nearest to the mean of all.

    With `steps`, a row may be picked again, which spends a step and adds nothing.
    """
    mean = features.mean(axis=0)
    shortfall = mean.copy()
    picked = np.zeros(len(features), dtype=bool)
    order: list[int] = []
    for _ in range(steps or len(features)):
        gains = features @ shortfall
        row = int((gains if steps else np.where(picked, -np.inf, gains)).argmax())
        shortfall += mean - features[row]
        if not picked[row]:
            picked[row] = True
            order.append(row)
        if len(order) == quota:
            break
    return np.array(order)


@dataclass(frozen=True)
class Admission:
    exemplars: Integers
    slots: Integers
    """The places in `exemplars` that changed."""
    rows: Integers
    """Which of the offered images went to each."""


def offer_to_reservoir(
    exemplars: Integers, images: Integers, offered_before: int, capacity: int, random: np.random.Generator
) -> Admission:
    """Vitter 1985: of all that was ever offered, each is kept with the same probability."""
    turns = offered_before + np.arange(len(images))
    slots = np.where(turns < capacity, turns, random.integers(turns + 1))
    latest_first = np.flatnonzero(slots < capacity)[::-1]
    slots, winners = np.unique(slots[latest_first], return_index=True)
    renewed = np.resize(exemplars, min(capacity, offered_before + len(images)))
    renewed[slots] = images[latest_first[winners]]
    return Admission(renewed, slots, latest_first[winners])
