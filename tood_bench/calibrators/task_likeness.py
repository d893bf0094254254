"""TOOD's calibration of each task, for the likeness of features too. It is not from the TOOD paper."""

import numpy as np

from tood_bench.calibrators.base import Calibrator, features_of
from tood_bench.calibrators.numerics import class_means, squared_lengths, unit_length
from tood_bench.calibrators.products import AffineMap
from tood_bench.calibrators.tood import PAPER_MARGIN, SMALLEST_SPREAD, best_with_margin, require_images_of_task
from tood_bench.calibrators.whitening import Whitening
from tood_bench.outputs import Floats, Integers, Memory, Responses

WEIGHTS = np.array([1, 0.5, 0.5])
"""Of the likeness, the logit's lead and the features' length."""
_LEAST_SPREAD_OF_LENGTHS = 0.01  # Of their mean. The lengths of normalised features differ by rounding alone.


class TaskLikeness(Calibrator):
    """For each task: the likeness to its classes, its logit's lead and the features' length, against its own images."""

    needs = frozenset({"features"})

    def fit(self, memory: Memory) -> None:
        tasks, task_of_class = np.unique(memory.task_of_class, return_inverse=True)
        self.columns = [np.flatnonzero(memory.task_of_class == task) for task in tasks]
        task_of_image, images = task_of_class[memory.labels], np.arange(len(memory.labels))
        for task, count in zip(tasks, np.bincount(task_of_image, minlength=len(tasks)), strict=True):
            require_images_of_task(int(count), int(task))

        self.whitened = Whitening(memory)
        self.cosines, unseen_cosines = _to_classes(self.whitened(memory.responses), memory.labels, len(task_of_class))
        own = np.column_stack([each[task_of_image, images] for each in self._signs(unseen_cosines, memory.responses)])
        centres = class_means(own, task_of_image, len(tasks))
        floors = np.maximum([0, 0, _LEAST_SPREAD_OF_LENGTHS * own[:, 2].mean()], SMALLEST_SPREAD)
        # One sd serves all tasks: each task's own would rest on too few images.
        self.weights = WEIGHTS / np.maximum((own - centres[task_of_image]).std(axis=0), floors)
        self.centres = centres @ self.weights

    def score(self, responses: Responses) -> Floats:
        signs = self._signs(self.cosines(self.whitened(responses)), responses)
        joined = sum(weight * sign for weight, sign in zip(self.weights, signs, strict=True))
        return best_with_margin(iter(joined - self.centres[:, None]), PAPER_MARGIN)

    def _signs(self, cosines: Floats, responses: Responses) -> tuple[Floats, ...]:
        """Three signs that an image is a task's own, each tasks × images."""
        likeness = self._largest_of_each_task(cosines)
        lead = self._largest_of_each_task(responses.logits) - responses.logits.mean(axis=1)
        length = np.sqrt(squared_lengths(features_of(responses)))
        return likeness, lead, np.broadcast_to(length, likeness.shape)

    def _largest_of_each_task(self, of_classes: Floats) -> Floats:
        return np.stack([of_classes.T[columns].max(axis=0) for columns in self.columns])


def _to_classes(bank: Floats, labels: Integers, classes: int) -> tuple[AffineMap, Floats]:
    """The cosines to the classes' means, and the bank's own, where each image is left out of its class."""
    counts = np.bincount(labels, minlength=classes)
    sums = class_means(bank, labels, classes) * counts[:, None]
    cosines = AffineMap(unit_length(sums), np.where(counts, 0.0, -np.inf))
    unseen = cosines(bank)
    to_the_rest = np.einsum("ij,ij->i", bank, unit_length(sums[labels] - bank))
    unseen[np.arange(len(bank)), labels] = np.where(counts[labels] > 1, to_the_rest, -np.inf)
    return cosines, unseen
