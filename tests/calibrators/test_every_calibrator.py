"""What must hold for each calibrator that works from saved outputs."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from tood_bench.calibrators import CALIBRATORS, Responses, calibrator, cross_fitted_scores
from tood_bench.metrics import detection

NAMES = [name for name in CALIBRATORS.builtins if not {"model", "training"} & calibrator(name).needs]
each_calibrator = pytest.mark.parametrize("name", NAMES)


@each_calibrator
@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("size", [{}, {"task_of_class": (0, 0), "per_class": 7}], ids=["roomy", "tiny"])
def test_familiar_images_score_higher(name, world, size, signed):
    data = world(signed=signed, **size)
    fitted = calibrator(name).fitted(data.memory)
    assert detection(fitted(data.test), fitted(data.ood)).auroc > 90
    assert np.isfinite(cross_fitted_scores(calibrator(name), data.memory)).all()


@each_calibrator
def test_folds_may_lack_a_class(name, world):
    memory = world(per_class=7).memory
    lonely = memory.take(np.arange(6, len(memory.labels)))
    assert np.bincount(lonely.labels)[0] == 1
    assert np.isfinite(cross_fitted_scores(calibrator(name), lonely)).all()


@each_calibrator
def test_zero_negative_and_dead_features_give_finite_scores(name, world):
    memory = world().memory
    features = memory.responses.features * (np.arange(64) >= 10)
    features[0] = 0
    memory = replace(memory, responses=Responses(memory.head(features), features))
    odd = np.stack([np.zeros(64), -np.ones(64), np.r_[-1e-9 * np.ones(32), -np.ones(32)], np.tile([1.0, -1.0], 32)])
    assert np.isfinite(calibrator(name).fitted(memory)(Responses(memory.head(odd), odd))).all()


@each_calibrator
def test_a_refit_equals_a_fresh_fit(name, world):
    earlier, later = world((0, 0), seed=1), world()
    first = calibrator(name).fitted(earlier.memory)
    before = first(earlier.test)
    np.testing.assert_allclose(
        first.fitted(later.memory)(later.test), calibrator(name).fitted(later.memory)(later.test)
    )
    np.testing.assert_allclose(first(earlier.test), before)


@each_calibrator
def test_scores_do_not_depend_on_the_batch(name, world):
    data = world()
    fitted = calibrator(name).fitted(data.memory)
    many = fitted(data.test)
    np.testing.assert_allclose(np.concatenate([fitted(data.test.take(np.array([row]))) for row in range(3)]), many[:3])


@each_calibrator
def test_one_calibrator_leaves_the_outputs_intact_for_the_next(name, world):
    used, untouched = world(), world()
    calibrator(name).fitted(used.memory)(used.test)
    np.testing.assert_array_equal(used.memory.head.weight, untouched.memory.head.weight)
    for after, before in ((used.test, untouched.test), (used.memory.responses, untouched.memory.responses)):
        np.testing.assert_array_equal(after.logits, before.logits)
        np.testing.assert_array_equal(after.features, before.features)


@each_calibrator
def test_the_order_of_the_columns_does_not_matter(name, world):
    data = world((0, 0, 0, 1, 2, 2))
    memory, order = data.memory, np.array([4, 0, 3, 2, 5, 1])
    permuted = replace(
        memory,
        responses=replace(memory.responses, logits=memory.responses.logits[:, order]),
        labels=np.argsort(order)[memory.labels],
        task_of_class=memory.task_of_class[order],
        head=replace(memory.head, weight=memory.head.weight[order], bias=memory.head.bias[order]),
    )
    scores = calibrator(name).fitted(permuted)(replace(data.ood, logits=data.ood.logits[:, order]))
    np.testing.assert_allclose(scores, calibrator(name).fitted(memory)(data.ood))


def test_finding_a_calibrator_imports_no_heavy_library():
    code = (
        "import sys; from tood_bench.calibrators import CALIBRATORS\n"
        "for name in [*CALIBRATORS.builtins, 'openood:knn']: CALIBRATORS.find(name)\n"
        "print(*{'torch', 'scipy', 'sklearn', 'pytorch_ood', 'openood'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
