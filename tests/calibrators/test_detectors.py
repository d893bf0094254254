import copy
import json
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from pytorch_ood import detector
from sklearn.neighbors import KernelDensity

from tood_bench.calibrators import Head, Memory, Responses, calibrator
from tood_bench.errors import UserError
from tood_bench.metrics import detection
from tood_bench.scoring.saved import read_step

GOLDEN = "msp mls ebo gen react ash scale dice knn mds rmds vim she fdbd klm".split()  # noqa: SIM905


def through_identity(features):
    features = np.array(features, dtype=float)
    return Responses(features, features)


def plain_memory(features, labels):
    """Its head is the identity, so each image's features are also its logits."""
    width = len(features[0])
    head = Head(np.eye(width), np.zeros(width))
    return Memory(through_identity(features), np.array(labels), np.zeros(width, dtype=int), head)


@pytest.mark.parametrize("name", GOLDEN)
def test_it_gives_openoods_scores(name, golden):
    outputs = read_step(golden / "der_cifar10/step_4.npz", 4)
    expected = json.loads((golden / "openood_metrics.json").read_text())[name]
    fitted = calibrator(name, **expected["settings"]).fitted(outputs.memory)
    test, ood = fitted(outputs.test), fitted(next(ood for ood in outputs.ood if ood.name == "cifar100").responses)
    assert detection(test, ood).auroc == pytest.approx(expected["auroc"], abs=0.005)
    with np.load(golden / "openood_scores.npz") as theirs:
        # Theirs are float32, in which GEN loses digits of 1 - p, and ViM of its eigenvectors.
        np.testing.assert_allclose(np.r_[test, ood], theirs[name], atol=2e-3 * np.abs(theirs[name]).max())


def test_gen_tells_tiny_probabilities_apart():
    scores = calibrator("gen", gamma=0.5, M=2)(
        Responses(np.array([[0, math.log(4), -99], [0, -20, -99], [0, -30, -99]]))
    )
    np.testing.assert_allclose(scores, [-0.8, -2 * math.exp(-10), -2 * math.exp(-15)], rtol=1e-3)


def test_the_temperature_makes_confidence_equal_accuracy():
    memory = plain_memory([[5, 0]] * 4, [0, 0, 0, 1])
    fitted = calibrator("temp_scaling").fitted(memory)
    assert fitted.temperature == pytest.approx(5 / math.log(3), rel=1e-4)
    np.testing.assert_allclose(np.exp(fitted(memory.responses)), 0.75, rtol=1e-4)


def test_a_memory_without_mistakes_leaves_the_temperature_alone():
    assert calibrator("temp_scaling").fitted(plain_memory([[5, 0], [0, 1]], [0, 1])).temperature == 1


def test_a_low_temperature_makes_no_ties():
    fitted = calibrator("temp_scaling", temperature=0.1).fitted(plain_memory([[5, 0], [0, 1]], [0, 1]))
    sure, surer = fitted(through_identity([[10, 0], [11, 0]]))
    assert sure < surer


def test_ash_and_scale_by_hand():
    memory, image = plain_memory(np.eye(4), range(4)), through_identity([[3, 1, 0, 2]])
    ash, scale = (calibrator(name, percentile=50).fitted(memory)(image)[0] for name in ("ash", "scale"))
    assert ash == pytest.approx(math.log(2 * math.exp(6 / 2) + 2))
    assert scale == pytest.approx(math.log(sum(math.exp(value * math.exp(6 / 5)) for value in (3, 1, 0, 2))))


def test_nnguide_by_hand():
    fitted = calibrator("nnguide", k=2).fitted(plain_memory([[1, 0], [0, 2], [-1, 0]], [0, 1, 1]))
    guides = 0.6 * np.logaddexp(1, 0), 0.8 * np.logaddexp(0, 2)
    assert fitted(through_identity([[3, 4]]))[0] == pytest.approx(np.logaddexp(3, 4) * np.mean(guides))


@pytest.mark.parametrize(
    ("metric", "expected"),
    [("inner_product", [8, 3]), ("euclidean", [-2, -math.hypot(4, 2)]), ("cosine", [1, 0.242536])],
)
def test_she_uses_correct_images_or_else_all_of_a_class(metric, expected):
    memory = plain_memory([[1, 0], [3, 0], [0, 9], [5, 0], [3, 2]], [0, 0, 0, 1, 1])
    scores = calibrator("she", metric=metric).fitted(memory)(through_identity([[4, 0], [0, 3]]))
    np.testing.assert_allclose(scores, expected, rtol=1e-5)


@pytest.mark.parametrize(("from_mean", "length"), [(True, math.sqrt(13)), (False, 5)])
def test_fdbd_by_hand(from_mean, length):
    fitted = calibrator("fdbd", distance_as_normalizer=from_mean).fitted(plain_memory([[2, 0], [0, 2]], [0, 1]))
    assert fitted(through_identity([[3, 4]]))[0] == pytest.approx(1 / math.sqrt(2) / length)


def test_mds_and_rmds_by_hand():
    # Class means at x = -3 and 3, each with variances 1 and 4. Over both classes they are 10 and 4.
    corners = np.array([[1, 2], [1, -2], [-1, 2], [-1, -2]])
    memory = plain_memory(np.r_[corners - [3, 0], corners + np.array([3, 0])], [0] * 4 + [1] * 4)
    image = through_identity([[5, 2]])
    assert calibrator("mds").fitted(memory)(image)[0] == pytest.approx(-(4 + 1))
    assert calibrator("mds", shrinkage=1).fitted(memory)(image)[0] == pytest.approx(-8 / 2.5)
    assert calibrator("rmds").fitted(memory)(image)[0] == pytest.approx(25 / 10 + 1 - 5)


def test_mds_pp_and_rmds_pp_by_hand():
    # At unit length the classes lie at (0.6 or 0.8, ±0.8 or ±0.6) and at its mirror image. Within a class the variances
    # are 0.01 and 0.5, around x = ±0.7. Over both classes they are 0.5 and 0.5.
    right = np.array([[3, 4], [6, -8], [4, 3], [0.4, -0.3]])
    memory = plain_memory(np.r_[right, -7 * right], [0] * 4 + [1] * 4)
    images = through_identity([[5, 0], [0, 0.1]])
    np.testing.assert_allclose(calibrator("mds_pp").fitted(memory)(images), [-9, -(49 + 2)])
    np.testing.assert_allclose(calibrator("rmds_pp").fitted(memory)(images), [2 - 9, 2 - 51])


def test_nci_by_hand():
    head = Head(np.array([[2.0, 0], [0, -3]]), np.array([0, 1.0]))
    remembered, images = np.array([[2.0, 0], [0, 2]]), np.array([[4.0, 5], [-2, -3], [1, 1]])
    memory = Memory(Responses(head(remembered), remembered), np.arange(2), np.zeros(2, dtype=int), head)
    scores = calibrator("nci", alpha=0.1).fitted(memory)(Responses(head(images), images))
    np.testing.assert_allclose(scores, [2 * 3 / 5 + 0.9, 3 * 4 / 5 + 0.5, 0.2])


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("name", ["nci", "nnguide"])
def test_it_gives_pytorch_oods_scores(name, signed, world):
    data, head = world(signed=signed), torch.nn.Linear(64, 6)
    head.weight.data, head.bias.data = (
        torch.tensor(each).float() for each in (data.memory.head.weight, data.memory.head.bias)
    )
    theirs = detector.NCI(None, head, alpha=1e-4) if name == "nci" else detector.NNGuide(None, head, k=5)
    theirs.fit_features(torch.tensor(data.memory.responses.features), torch.tensor(data.memory.labels))
    expected = -theirs.predict_features(torch.tensor(data.ood.features).float())
    np.testing.assert_allclose(calibrator(name).fitted(data.memory)(data.ood), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["mds_pp", "rmds_pp", "nci"])
def test_it_works_with_more_features_than_images(name):
    random = np.random.default_rng(0)
    centres, labels = random.normal(size=(200, 768)), np.arange(700) % 100
    head = Head(centres[:100] / 100, np.zeros(100))
    drawn = (centres[classes] + random.normal(size=(len(classes), 768)) for classes in (labels, np.arange(200)))
    remembered, new = (Responses(head(features), features) for features in drawn)
    scores = calibrator(name).fitted(Memory(remembered, labels, np.arange(100) // 10, head))(new)
    assert detection(scores[:100], scores[100:]).auroc > 95


def test_mds_notices_directions_that_a_tiny_memory_does_not_span(world):
    memory = world((0, 0), per_class=7).memory
    features = memory.responses.features
    astray = np.stack([features[0], features[0] + 10 * np.linalg.svd(features)[2][-1]])
    near, far = calibrator("mds").fitted(memory)(Responses(memory.head(astray), astray))
    assert far < 10 * near


def test_kde_is_scikit_learns_on_standardised_features(world):
    data = world(width=8)
    remembered = data.memory.responses.features
    memory, test = ((each - remembered.mean(0)) / remembered.std(0) for each in (remembered, data.test.features))
    expected = KernelDensity(bandwidth="scott").fit(memory).score_samples(test)
    np.testing.assert_allclose(calibrator("kde").fitted(data.memory)(data.test), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("knn", {"K": 50}, "only 14 calibration images"),
        ("nnguide", {"k": 100}, "only 14 calibration images"),
        ("vim", {"dim": 256}, "below the 14 dimensions"),
        ("vim", {"dim": 14}, "below the 14 dimensions"),
        ("ash", {"percentile": 99.9}, "leaves none of the 64 features"),
        ("scale", {"percentile": 99.9}, "leaves none of the 64 features"),
        ("react", {"percentile": 0.9}, "percentile cannot be 0.9"),
    ],
)
def test_settings_that_cannot_work_are_refused(world, name, settings, message):
    with pytest.raises(UserError, match=message):
        calibrator(name, **settings).fitted(world((0, 0), per_class=7).memory)


def test_mds_refuses_one_image_a_class(world):
    with pytest.raises(UserError, match="two different calibration images"):
        calibrator("mds").fitted(world(per_class=1).memory)


def test_odin_steps_toward_the_predicted_class(seeing):
    # At a high temperature, the pixels of the predicted class gain and all others lose.
    toward = 2 * torch.eye(4).repeat(1, 3)[np.arange(100) % 4].view(-1, 3, 2, 2) - 1
    logits = seeing.model(seeing.pixels + 0.01 * toward / seeing.model.input_std[:, None, None]).detach().double()
    scores = calibrator("odin", noise=0.01).fitted(seeing.memory)(seeing.test)
    np.testing.assert_allclose(scores, (logits / 1000).softmax(dim=1).amax(dim=1), rtol=1e-9)


def test_odin_detects_and_leaves_the_model_as_it_was(seeing):
    before = copy.deepcopy(seeing.model.state_dict())
    fitted = calibrator("odin").fitted(seeing.memory)
    assert detection(fitted(seeing.test), fitted(seeing.ood)).auroc > 90
    torch.testing.assert_close(seeing.model.state_dict(), before, rtol=0, atol=0)
    assert all(parameter.grad is None for parameter in seeing.model.parameters())


def test_odin_needs_the_model_and_the_images(seeing):
    with pytest.raises(UserError, match="needs the model"):
        calibrator("odin").fitted(replace(seeing.memory, model=None))
    with pytest.raises(UserError, match="runs the model on the images"):
        calibrator("odin").fitted(seeing.memory)(Responses(seeing.test.logits))
