from dataclasses import replace

import numpy as np
import pytest

from tood_bench.calibrators import Calibrator, Responses, calibrator
from tood_bench.errors import UserError
from tood_bench.outputs import check_memory_size


def test_a_calibrator_that_learns_must_be_fitted(world):
    with pytest.raises(UserError, match="not fitted"):
        calibrator("mean_shift")(world().test)


def test_missing_features_and_head_are_named(world):
    data = world()
    bare = replace(data.memory, responses=Responses(data.memory.responses.logits), head=None)
    with pytest.raises(UserError, match="needs the features and the head"):
        calibrator("react").fitted(bare)
    with pytest.raises(UserError, match="needs the features"):
        calibrator("react").fitted(data.memory)(Responses(data.test.logits))


def test_the_outputs_of_another_checkpoint_or_backbone_are_refused(world):
    with pytest.raises(UserError, match="fitted on 2 logits"):
        calibrator("energy").fitted(world((0, 0)).memory)(world().test)
    with pytest.raises(UserError, match="fitted on 64 features"):
        calibrator("mds").fitted(world().memory)(world(width=32).test)


@pytest.mark.parametrize("wrong", [lambda labels: labels - 1, lambda labels: labels + 1, lambda labels: labels / 1])
def test_labels_must_be_logit_columns(world, wrong):
    memory = world().memory
    with pytest.raises(UserError, match="integers from 0 to 5"):
        calibrator("mean_shift").fitted(replace(memory, labels=wrong(memory.labels)))


def test_every_logit_column_needs_a_task(world):
    with pytest.raises(UserError, match="tasks of 4 classes"):
        calibrator("mean_shift").fitted(replace(world().memory, task_of_class=np.array([0, 0, 1, 1])))


def test_a_score_of_the_wrong_shape_is_refused(world):
    class OneForAll(Calibrator):
        def score(self, responses):
            return responses.logits.max()

    with pytest.raises(UserError, match="one number an image"):
        OneForAll()(world().test)


def test_many_images_come_back_in_order():
    logits = np.random.default_rng(0).normal(size=(1300, 300)).astype(np.float32)
    np.testing.assert_array_equal(calibrator("mls")(Responses(logits)), logits.max(axis=1))


@pytest.mark.parametrize(
    ("images_of_class", "message"), [([3, 2, 9, 0], "none of class 3"), ([3, 2, 2, 2], "has 4 of task 1")]
)
def test_a_memory_too_small_for_the_stream_is_refused(images_of_class, message):
    with pytest.raises(UserError, match=message):
        check_memory_size(np.array(images_of_class), np.array([0, 0, 1, 1]))
