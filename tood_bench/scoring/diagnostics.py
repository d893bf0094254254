"""What one checkpoint's outputs show whatever the calibrator: accuracy, conformal sets, drift and crowding."""

import math
from collections.abc import Iterable

import numpy as np

from tood_bench.calibrators.numerics import unit_length
from tood_bench.calibrators.tood import Energy, median_and_mad
from tood_bench.metrics import OodScores, linear_cka, prediction_sets
from tood_bench.outputs import Floats, Memory, Outputs
from tood_bench.scoring.facts import Conformal, Crowding, EvaluationFacts
from tood_bench.scoring.scores import Scores, split_by_task

_ROWS_AT_ONCE = 2048


def describe_checkpoint(outputs: Outputs, *, is_last: bool) -> EvaluationFacts:
    energy = Scores.of(Energy(), outputs)
    right = split_by_task(outputs.test_predictions == outputs.test_labels, outputs.test_tasks)
    facts: EvaluationFacts = {
        "accuracy": [100 * float(task.mean()) for task in right],
        "test_images": [len(task) for task in right],
        "memory_images": len(outputs.memory.labels),
        "energy": energy.spreads(),
    }
    if (outputs.test_predictions != (by_head := outputs.test.logits.argmax(axis=1))).any():
        right = split_by_task(by_head == outputs.test_labels, outputs.test_tasks)
        facts["head_accuracy"] = [100 * float(task.mean()) for task in right]
    if is_last:
        facts["energy_histograms"] = energy.histograms()
    if outputs.test_probabilities is not None and outputs.memory_probabilities is not None:
        sets = prediction_sets(outputs.memory_probabilities, outputs.memory.labels, outputs.test_probabilities)
        facts["conformal"] = _conformal(sets, outputs)
    if outputs.test.features is not None:
        facts["crowding"] = _crowding(outputs)
    return facts


def representation_change(first_features: Iterable[Floats], last: Outputs) -> list[float | None]:
    """Each task's CKA between its test features just after it was learned, and at the last checkpoint."""
    assert last.test.features is not None
    pairs = zip(first_features, split_by_task(last.test.features, last.test_tasks), strict=True)
    values = [linear_cka(then, now) if len(then) == len(now) else math.nan for then, now in pairs]
    return [None if math.isnan(value) else value for value in values]


def _conformal(sets: np.ndarray, outputs: Outputs) -> Conformal:
    covered = sets[np.arange(len(sets)), outputs.test_labels]
    return {
        "coverage": [100 * float(task.mean()) for task in split_by_task(covered, outputs.test_tasks)],
        "size": [float(task.mean()) for task in split_by_task(sets.sum(axis=1), outputs.test_tasks)],
    }


class _ClassMeans:
    """Distances from unit-length features to each task's nearest class mean, raw and calibrated."""

    def __init__(self, memory: Memory) -> None:
        assert memory.responses.features is not None
        features = unit_length(memory.responses.features.astype(np.float64))
        classes = np.argsort(memory.task_of_class, kind="stable")
        self.means = np.stack([features[memory.labels == label].mean(axis=0) for label in classes])
        self.bounds = np.searchsorted(memory.task_of_class[classes], np.arange(memory.tasks + 1))

        # An image lies nearer to a mean that it is part of, so its own class's mean leaves it out.
        # That leaves the only image of a class with the other means of its task.
        squared = self._squared(features)
        sizes = np.bincount(memory.labels)[memory.labels]
        own = np.argsort(classes)[memory.labels], np.arange(len(sizes))
        squared[own] = np.where(sizes > 1, squared[own] * (sizes / np.maximum(sizes - 1, 1)) ** 2, np.inf)
        distances, tasks = self._nearest_of_each_task(squared), memory.task_of_class[memory.labels]
        statistics = [median_and_mad(distances[task, tasks == task]) for task in range(memory.tasks)]
        self.medians, self.mads = np.array(statistics).T[:, :, None]

    def __call__(self, features: Floats | None) -> Floats:
        """2 × n: minus the distance to the nearest mean, and minus the smallest calibrated distance."""
        assert features is not None
        parts = []
        for start in range(0, len(features), _ROWS_AT_ONCE):
            batch = unit_length(features[start : start + _ROWS_AT_ONCE].astype(np.float64))
            distances = self._nearest_of_each_task(self._squared(batch))
            parts.append([distances.min(axis=0), ((distances - self.medians) / self.mads).min(axis=0)])
        return -np.concatenate(parts, axis=1)

    def _squared(self, features: Floats) -> Floats:
        squared = (-2 * self.means) @ features.T
        squared += (self.means**2).sum(axis=1)[:, None]
        squared += np.einsum("ij,ij->i", features, features)
        return squared

    def _nearest_of_each_task(self, squared: Floats) -> Floats:
        return np.sqrt(np.stack([task.min(axis=0) for task in np.split(squared, self.bounds[1:-1])]).clip(min=0))


def _crowding(outputs: Outputs) -> Crowding:
    closeness = _ClassMeans(outputs.memory)
    test, ood = closeness(outputs.test.features), {ood.name: closeness(ood.responses.features) for ood in outputs.ood}

    def aurocs(form: int) -> dict[str, float]:
        tasks = split_by_task(test[form], outputs.test_tasks)
        ranked = {name: OodScores(scores[form]) for name, scores in ood.items()}
        return {name: float(np.mean([scores.auroc(task) for task in tasks])) for name, scores in ranked.items()}

    return {
        "id_distance": -float(test[0].mean()),
        "ood_distance": {name: -float(scores[0].mean()) for name, scores in ood.items()},
        "auroc": aurocs(0),
        "calibrated_auroc": aurocs(1),
    }
