import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.covariance import LedoitWolf

from tood_bench.calibrators import calibrator


@pytest.mark.parametrize("per_class", [7, 100])
def test_the_documented_formula(world, per_class):
    data = world(per_class=per_class, signed=True)
    memory, labels, task_of_class = data.memory.responses, data.memory.labels, data.memory.task_of_class
    units = memory.features / np.linalg.norm(memory.features, axis=1, keepdims=True)
    residuals = units - np.array([units[labels == label].mean(axis=0) for label in labels])
    root = np.linalg.cholesky(LedoitWolf(assume_centered=True).fit(residuals).precision_)

    def channel(task):
        own = memory.take(task_of_class[labels] == task)
        energies = [logsumexp(each.logits[:, task_of_class == task], axis=1) for each in (data.ood, own)]
        new, old = (np.sort(1 - cdist(each.features @ root, own.features @ root, "cosine")) for each in (data.ood, own))
        likenesses = new[:, -3:].mean(axis=1), old[:, -4:-1].mean(axis=1)
        return sum((values - usual.mean()) / usual.std() for values, usual in (energies, likenesses))

    *_, second, best = np.sort([channel(task) for task in np.unique(task_of_class)], axis=0)
    scores = calibrator("task_likeness").fitted(data.memory)(data.ood)
    np.testing.assert_allclose(scores, best + (best - second) / 2, atol=1e-6)
