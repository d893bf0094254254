"""Writes a fixed sample of a run's outputs, as `tood-bench score` reads them.

python results/reference/sample_outputs.py LEARNER RESULTS
"""

import sys
from pathlib import Path

import numpy as np

from tood_bench.runner.opening import open_run
from tood_bench.scoring.saved.sampling import evenly

SETTINGS = ["seeds=[1]", "datasets.far=[mnist, texture]"]
TASKS, IMAGES_A_TASK, IMAGES_A_SET = 5, 300, 700


def sampled(learner: str, results: str, checkpoint: int) -> dict[str, np.ndarray]:
    opened = open_run("cifar10", learner, checkpoint=checkpoint, settings=SETTINGS, results=results)
    outputs = opened.evaluator.outputs(opened.features, opened.evaluation, with_model=False)
    of_tasks = [np.flatnonzero(outputs.test_tasks == task) for task in range(checkpoint + 1)]
    rows, memory = np.concatenate([each[evenly(len(each), IMAGES_A_TASK)] for each in of_tasks]), outputs.memory
    sets = {"memory": memory.responses, "test": outputs.test.take(rows)}
    for ood in outputs.ood:
        sets[f"{ood.group}_{ood.name}"] = ood.responses.take(evenly(len(ood.responses), IMAGES_A_SET))
    return {
        "task_of_class": memory.task_of_class,
        "head_weight": memory.head.weight,
        "head_bias": memory.head.bias,
        "memory_labels": memory.labels,
        "memory_probabilities": outputs.memory_probabilities.astype(np.float32),
        "test_labels": outputs.test_labels[rows],
        "test_predictions": outputs.test_predictions[rows],
        "test_probabilities": outputs.test_probabilities[rows].astype(np.float32),
        **{f"{name}_logits": each.logits.astype(np.float32) for name, each in sets.items()},
        **{f"{name}_features": each.features.astype(np.float16) for name, each in sets.items()},
    }


if __name__ == "__main__":
    learner, results = sys.argv[1:]
    folder = Path(__file__).with_name("outputs") / learner
    folder.mkdir(parents=True, exist_ok=True)
    for checkpoint in range(TASKS):
        np.savez_compressed(folder / f"step_{checkpoint}.npz", **sampled(learner, results, checkpoint))
