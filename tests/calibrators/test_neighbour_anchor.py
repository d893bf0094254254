from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.covariance import LedoitWolf

from tood_bench.calibrators import Responses, calibrator


@pytest.mark.parametrize("per_class", [7, 100])
def test_the_documented_formula(world, per_class):
    data = world(per_class=per_class, signed=True)
    memory, labels = data.memory.responses, data.memory.labels
    units = memory.features / np.linalg.norm(memory.features, axis=1, keepdims=True)
    residuals = units - np.array([units[labels == label].mean(axis=0) for label in labels])
    root = np.linalg.cholesky(LedoitWolf(assume_centered=True).fit(residuals).precision_)
    anchor = calibrator("robust_anchor").fitted(data.memory)

    def cosines(responses):
        return np.sort(1 - cdist(responses.features @ root, memory.features @ root, "cosine"))

    def standardised(values, own):
        return (values - own.mean()) / own.std()

    likeness = standardised(cosines(data.ood)[:, -3:].mean(axis=1), cosines(memory)[:, -4:-1].mean(axis=1))
    expected = standardised(anchor(data.ood), anchor(memory)) + likeness
    np.testing.assert_allclose(calibrator("neighbour_anchor").fitted(data.memory)(data.ood), expected, atol=1e-7)


def test_it_tells_apart_images_whose_logits_are_the_same(world):
    data = world()
    impostors = Responses(data.test.logits[:200], data.ood.features)
    fitted = calibrator("neighbour_anchor").fitted(data.memory)
    assert fitted(impostors).max() < fitted(data.test).min()


@pytest.mark.parametrize("per_class", [1, 2])
def test_a_memory_with_fewer_images_a_class_than_neighbours(world, per_class):
    data = world(per_class=per_class)
    fitted = calibrator("neighbour_anchor").fitted(data.memory)
    own_features = Responses(data.test.logits[:200], data.test.features[:200])
    assert np.mean(fitted(own_features) > fitted(replace(own_features, features=data.ood.features))) > 0.9
