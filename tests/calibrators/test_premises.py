"""A detector refuses outputs on which it would mislead, and no others."""

from dataclasses import replace

import numpy as np
import pytest

from tood_bench.calibrators import (
    CALIBRATORS,
    Head,
    PremiseError,
    Responses,
    calibrator,
    cross_fitted_scores,
)
from tood_bench.errors import UserError
from tood_bench.metrics import detection
from tood_bench.scoring.saved import read_step

NAMES = [name for name in CALIBRATORS.builtins if not {"model", "training"} & calibrator(name).needs]


def changed(data, offset=0.0, shift=0.0, times=1.0):
    """The memory, test and OOD responses with `offset` added to the features, and logits × `times` + `shift`."""
    weight, bias = data.memory.head.weight, data.memory.head.bias
    head = Head(times * weight, times * (bias - (weight * offset).sum(axis=1)) + shift)
    remembered, test, ood = (
        Responses(head(each.features + offset), each.features + offset)
        for each in (data.memory.responses, data.test, data.ood)
    )
    return replace(data.memory, responses=remembered, head=head), test, ood


def auroc(name, memory, test, ood):
    fitted = calibrator(name).fitted(memory)
    return detection(fitted(test), fitted(ood)).auroc


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("centred", "change", "refusing", "cause"),
    [
        (0, {"shift": -5}, set(), ""),
        (0, {"shift": -8}, {"vim", "nnguide"}, "needs positive"),
        (0.5, {}, set(), ""),
        (1, {}, {"ash", "dice"}, "negative"),
        (3, {}, {"ash", "dice", "scale"}, "negative"),
        (0, {"times": 20}, set(), ""),
        (0, {"times": 1024}, {"gen", "klm", "temp_scaling"}, "too large for a softmax"),
    ],
    ids=["mostly negative", "negative", "signed", "centred", "negative features", "large", "huge"],
)
def test_it_detects_or_names_the_cause(name, centred, change, refusing, cause, world):
    data = world()
    outputs = changed(data, offset=-centred * data.memory.responses.features.mean(axis=0), **change)
    if name in refusing:
        with pytest.raises(PremiseError, match=cause):
            auroc(name, *outputs)
    else:
        assert auroc(name, *outputs) > 90


@pytest.mark.parametrize("step", range(5))
def test_a_real_learner_meets_every_premise(step, golden):
    outputs = read_step(golden / f"der_cifar10/step_{step}.npz", step)
    for name in NAMES:
        assert np.isfinite(cross_fitted_scores(calibrator(name), outputs.memory)).all()


def test_nnguide_refuses_so_many_neighbours_that_negative_ones_prevail(world):
    memory, _, _ = changed(world(), shift=np.array([-100, -100, -5.8, -5.8, -5.8, -5.8]))
    assert calibrator("nnguide").fitted(memory)(memory.responses)[-1] > 0
    with pytest.raises(PremiseError, match="Lower k"):
        calibrator("nnguide", k=120).fitted(memory)


@pytest.mark.parametrize("name", [name for name in NAMES if "head" in calibrator(name).needs])
def test_a_head_that_does_not_give_the_logits_is_refused(name, world):
    memory = world().memory
    with pytest.raises(PremiseError, match="head that gives the logits"):
        calibrator(name).fitted(replace(memory, head=Head(memory.head.weight[::-1], memory.head.bias)))


@pytest.mark.parametrize("name", ["energy", "mean_shift", "robust_anchor", "neighbour_anchor"])
def test_energies_of_log_probabilities_are_refused(name, world):
    memory = world().memory
    logits = memory.responses.logits - np.logaddexp.reduce(memory.responses.logits, axis=1, keepdims=True)
    with pytest.raises(PremiseError, match="log-probabilities"):
        calibrator(name).fitted(replace(memory, responses=replace(memory.responses, logits=logits)))


def test_react_refuses_to_clip_everything_away(world):
    memory = world().memory
    features = memory.responses.features * (np.arange(64) < 4)
    memory = replace(memory, responses=Responses(memory.head(features), features))
    with pytest.raises(PremiseError, match="Raise the percentile"):
        calibrator("react").fitted(memory)
    assert calibrator("react", percentile=99).fitted(memory)(memory.responses).std() > 0


def test_msp_tells_apart_probabilities_that_round_to_one():
    leads = np.array([1, 20, 21, 40, 41, 1000, 1001])
    scores = calibrator("msp")(Responses(np.column_stack([leads, np.zeros(7)])))
    assert (np.diff(scores) > 0).all()
    np.testing.assert_allclose(scores, 1 / (1 + np.exp(-leads)), rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", ["mds", "rmds"])
@pytest.mark.parametrize("images", [76, 84, 140])
def test_barely_more_images_than_features_give_a_sound_score_and_threshold(name, images, golden):
    outputs = read_step(golden / "der_cifar10/step_4.npz", 4)
    memory = outputs.memory.take(np.random.default_rng(0).permutation(200)[:images])
    scores = calibrator(name).fitted(memory)(outputs.test)
    own = cross_fitted_scores(calibrator(name).for_folds_of(memory), memory)
    assert np.mean(scores >= np.quantile(own, 0.05)) > 0.85


def test_folds_are_shrunk_only_if_the_whole_memory_is(world):
    assert calibrator("mds").for_folds_of(world(per_class=23).memory).settings.shrinkage == 0
    assert calibrator("mds").for_folds_of(world(per_class=22).memory).settings.shrinkage is None


def test_rmds_refuses_a_singular_covariance(world):
    with pytest.raises(UserError, match="span only 12 of 64"):
        calibrator("rmds", shrinkage=0).fitted(world((0, 0), per_class=7).memory)
