from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cosine
from scipy.special import log_softmax
from sklearn.covariance import LedoitWolf
from sklearn.preprocessing import normalize

from tood_bench.calibrators import calibrator
from tood_bench.errors import UserError
from tood_bench.outputs import Responses


def scores_after(change, data):
    memory = replace(data.memory, responses=change(data.memory.responses))
    return calibrator("task_likeness").fitted(memory)(change(data.ood))


@pytest.mark.parametrize("per_class", [3, 20])
def test_the_documented_formula(world, per_class):
    data = world(per_class=per_class, signed=True)
    memory, labels, task_of_class = data.memory.responses, data.memory.labels, data.memory.task_of_class
    units, ood = normalize(memory.features), data.ood.take(slice(20))
    residuals = units - np.array([units[labels == label].mean(axis=0) for label in labels])
    root = np.linalg.cholesky(LedoitWolf(assume_centered=True).fit(residuals).precision_)
    bank, tasks = normalize(units @ root), np.unique(task_of_class)

    def signs(features, logits, task, without=None):
        others, classes = np.arange(len(labels)) != without, np.flatnonzero(task_of_class == task)
        likeness = max(1 - cosine(features @ root, bank[others & (labels == each)].mean(axis=0)) for each in classes)
        return np.array([likeness, logits[classes].max() - logits.mean(), np.linalg.norm(features)])

    own = [
        [signs(memory.features[i], memory.logits[i], task, i) for i in np.flatnonzero(task_of_class[labels] == task)]
        for task in tasks
    ]
    sd = np.concatenate([each - np.mean(each, axis=0) for each in own]).std(axis=0)
    channels = [
        [
            (signs(*image, task) - np.mean(its, axis=0)) / sd @ [1, 0.5, 0.5]
            for image in zip(ood.features, ood.logits, strict=True)
        ]
        for task, its in zip(tasks, own, strict=True)
    ]
    *_, second, best = np.sort(channels, axis=0)
    scores = calibrator("task_likeness").fitted(data.memory)(ood)
    np.testing.assert_allclose(scores, best + (best - second) / 2, atol=1e-6)


def test_the_units_of_the_logits_and_features_do_not_matter(world):
    data = world()
    changed = scores_after(lambda each: Responses(log_softmax(7 * each.logits, axis=1), each.features / 50), data)
    np.testing.assert_allclose(changed, scores_after(lambda each: each, data), atol=1e-6)


def test_the_rounding_of_normalised_features_is_no_sign(world):
    exact, rounded = (
        scores_after(lambda each, kind=kind: Responses(each.logits, normalize(each.features).astype(kind)), world())
        for kind in (np.float64, np.float16)
    )
    np.testing.assert_allclose(rounded, exact, rtol=1e-3, atol=0.05)


def test_one_image_a_class_serves_but_not_one_a_task(world):
    data = world(per_class=1)
    assert np.isfinite(calibrator("task_likeness").fitted(data.memory)(data.ood)).all()
    of_last_task = np.flatnonzero(data.memory.task_of_class[data.memory.labels] == data.memory.task_of_class.max())
    with pytest.raises(UserError, match="too few images of task"):
        calibrator("task_likeness").fitted(
            data.memory.take(np.delete(np.arange(len(data.memory.labels)), of_last_task[1:]))
        )
