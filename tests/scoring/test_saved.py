import numpy as np
import pytest
import torch
from scipy.special import expit, log_expit, log_softmax, softmax

from tood_bench.errors import UserError
from tood_bench.scoring.saved import checked_step, read_step, step_files


def test_sets_and_tasks_are_read(arrays, read):
    outputs = read(arrays)
    assert [(ood.group, ood.name) for ood in outputs.ood] == [("far", "d"), ("near", "a"), ("near", "b_c")]
    assert np.bincount(outputs.test_tasks).tolist() == [60, 40]
    np.testing.assert_array_equal(outputs.test_predictions, arrays["test_logits"].argmax(axis=1))


def test_other_number_types_and_label_columns_read_the_same(arrays, read):
    changed = {
        "test_labels": arrays["test_labels"].astype(np.float32)[:, None],
        "memory_labels": arrays["memory_labels"].astype(np.uint8),
        "memory_logits": arrays["memory_logits"].astype(np.float16),
    }
    outputs = read(arrays | changed)
    np.testing.assert_array_equal(outputs.test_labels, arrays["test_labels"])
    np.testing.assert_array_equal(outputs.memory.labels, arrays["memory_labels"])
    assert outputs.memory.responses.logits.dtype == np.float64


def test_a_learner_that_predicts_otherwise_gets_no_softmax(arrays, read):
    outputs = read(arrays | {"test_predictions": arrays["test_labels"]})
    np.testing.assert_array_equal(outputs.test_predictions, arrays["test_labels"])
    assert outputs.test_probabilities is None


def test_given_probabilities_make_the_predictions(arrays, read):
    given = {f"{part}_probabilities": np.eye(5)[arrays[f"{part}_labels"]] for part in ("test", "memory")}
    np.testing.assert_array_equal(read(arrays | given).test_predictions, arrays["test_labels"])


NO_OOD = {f"{name}_{kind}": None for name in ("near_a", "near_b_c", "far_d") for kind in ("logits", "features")}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"test_labels": None}, "test_labels is missing"),
        ({"test_lables": [0]}, 'Did you mean "test_labels"'),
        ({"Test_Labels": [0]}, "differ only in letter case"),
        ({"test_labels": np.arange(100) % 5 + 1}, "from 0 to 4, but has 5"),
        ({"test_labels": np.full(100, 0.5)}, "whole numbers"),
        ({"test_labels": np.zeros(99)}, r"shape \(99,\), where 100 is needed"),
        ({"test_labels": np.zeros(100)}, "no image of task 0"),
        ({"test_labels": np.full(100, "cat")}, "must hold numbers"),
        ({"test_labels": np.array([None])}, "cannot be read as arrays"),
        ({"task_of_class": np.zeros(5)}, "each of the tasks 0 to 1"),
        ({"task_of_class": [1, 2, 2, 1, 1]}, "from 0 to 1, but has 2"),
        ({"memory_labels": np.arange(40) % 4}, "none of class 4"),
        ({"far_d_logits": np.zeros((30, 4))}, "any × 5 is needed"),
        ({"far_d_logits": np.zeros((0, 5))}, "far_d_logits is empty"),
        ({"far_d_logits": np.full((30, 5), np.nan)}, "far_d_logits has values that are NaN"),
        ({"far_d_features": None}, "far_d_features is missing"),
        ({"memory_features": None}, "memory_features is missing"),
        ({"far_a_logits": np.zeros((30, 5))}, "both near and far"),
        ({"head_bias": None}, "head_bias is missing"),
        ({"head_weight": np.ones((5, 6))}, "do not turn memory_features into memory_logits"),
        ({"test_probabilities": np.ones((100, 5)) / 5}, "memory_probabilities is missing"),
        ({"test_probabilities": np.log(np.ones((100, 5)) / 5)}, "not negative and sum to 1"),
        (NO_OOD, "no OOD set"),
    ],
)
def test_a_mistake_is_named_with_its_file(arrays, read, change, message):
    with pytest.raises(UserError, match=rf"step_1\.npz: .*{message}"):
        read(arrays | change)


@pytest.mark.parametrize("make", [lambda path: path.write_text("not an archive"), lambda path: path.mkdir()])
def test_an_unreadable_file_is_named(tmp_path, make):
    make(tmp_path / "step_0.npz")
    with pytest.raises(UserError, match=r"step_0\.npz: It cannot be read"):
        read_step(tmp_path / "step_0.npz", 0)


def test_steps_come_in_numeric_order(tmp_path):
    names = [f"step_{step}.npz" for step in range(12)]
    for name in [*names, "notes.txt"]:
        (tmp_path / name).touch()
    assert [path.name for path in step_files(tmp_path)] == names


@pytest.mark.parametrize(
    ("names", "message"),
    [([], "lacks step_0"), (["step_0.npz", "step_2.npz"], "lacks step_1"), (["step_0.npz", "step_00.npz"], "twice")],
)
def test_a_gap_or_a_double_among_the_steps_is_named(tmp_path, names, message):
    for name in names:
        (tmp_path / name).touch()
    with pytest.raises(UserError, match=message):
        step_files(tmp_path)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(UserError, match="absent is not a folder"):
        step_files(tmp_path / "absent")


@pytest.fixture
def bare(arrays):
    """Confident logits, with no features or head."""
    return {
        key: 2 * values if key.endswith("_logits") else values
        for key, values in arrays.items()
        if not key.endswith("_features") and not key.startswith("head_")
    }


def changed(arrays, change, ending="_logits"):
    return {key: change(values) if key.endswith(ending) else values for key, values in arrays.items()}


PRECISIONS = {
    "float32": lambda x: x.astype(np.float32),
    "float16": lambda x: x.astype(np.float16),
    "bfloat16": lambda x: torch.from_numpy(x).bfloat16().float().numpy(),
}
NORMALISED = {
    "softmax": lambda x: softmax(x, axis=1),
    "percent": lambda x: 100 * softmax(x, axis=1),
    "log_softmax": lambda x: log_softmax(x, axis=1),
    "cooled_log_softmax": lambda x: log_softmax(x / 10, axis=1),
    "log2_softmax": lambda x: np.log2(softmax(x, axis=1)),
    "sigmoid": expit,
    "log_sigmoid": log_expit,
    "less_the_largest": lambda x: x - x.max(axis=1, keepdims=True),
    "less_the_smallest": lambda x: x - x.min(axis=1, keepdims=True),
    "centred": lambda x: x - x.mean(axis=1, keepdims=True),
    "unit_length": lambda x: x / np.linalg.norm(x, axis=1, keepdims=True),
    "standardised": lambda x: x / x.std(axis=1, keepdims=True),
}


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("kind", NORMALISED)
def test_normalised_logits_are_refused(bare, kind, precision):
    with pytest.raises(UserError, match="need the logits as the head gives them"):
        checked_step(changed(bare, lambda x: PRECISIONS[precision](NORMALISED[kind](x))), 1)


def test_one_normalised_set_is_named_even_beside_a_head(arrays):
    with pytest.raises(UserError, match="far_d_logits holds log-softmax"):
        checked_step(changed(arrays, NORMALISED["log_softmax"], "far_d_logits"), 1)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("change", [lambda x: x, lambda x: x - 30, lambda x: x + 30, lambda x: x / 1000, np.tanh])
def test_raw_logits_of_any_scale_are_taken(bare, change, precision):
    saved = changed(bare, lambda x: PRECISIONS[precision](change(x / 3)))
    step = checked_step(saved, 1)
    np.testing.assert_array_equal(step.outputs.test.logits, saved["test_logits"])
    assert step.duplicates == {}


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_real_learner_passes_in_half_precision(golden, precision):
    for number, path in enumerate(step_files(golden / "der_cifar10")):
        saved = {key: values for key, values in np.load(path).items() if "features" not in key and "head" not in key}
        assert checked_step(changed(saved, PRECISIONS[precision]), number).duplicates == {}


def test_a_head_or_the_users_word_vouches_for_odd_logits(arrays, bare):
    centring = changed(arrays, lambda x: x - x.mean(axis=0), ("head_weight", "head_bias"))
    assert checked_step(changed(centring, NORMALISED["centred"]), 1).outputs.memory.head is not None
    word = {"raw_logits": np.array(True)}
    assert checked_step(changed(bare, expit) | word, 1).outputs.test.logits.max() < 1
    with pytest.raises(UserError, match="softmax probabilities"):
        checked_step(changed(bare, NORMALISED["softmax"]) | word, 1)


SEEN = np.array([0, 2, 3, 5, 6])


def widened(arrays, fill):
    """With the columns 1, 4 and 7 of a third task."""

    def wide(values, axis, fill):
        shape = list(values.shape)
        shape[axis] = 8
        full = np.random.default_rng(1).normal(3, 3, shape) if fill is None else np.full(shape, fill, values.dtype)
        np.moveaxis(full, axis, 0)[SEEN] = np.moveaxis(values, axis, 0)
        return full

    arrays = changed(changed(arrays, lambda x: wide(x, 1, fill)), lambda labels: SEEN[labels], "_labels")
    arrays = changed(arrays, lambda x: wide(x, 0, fill), ("head_weight", "head_bias"))
    return arrays | {"task_of_class": wide(arrays["task_of_class"], 0, 2)}


def assert_alike(outputs, clean):
    for pick in (
        lambda each: each.test.logits,
        lambda each: each.ood[0].responses.logits,
        lambda each: each.memory.labels,
        lambda each: each.memory.task_of_class,
        lambda each: each.memory.head.weight,
        lambda each: each.memory.head.bias,
        lambda each: each.test_labels,
        lambda each: each.test_predictions,
    ):
        np.testing.assert_array_equal(pick(outputs), pick(clean))
    np.testing.assert_allclose(outputs.test_probabilities, clean.test_probabilities)
    np.testing.assert_allclose(outputs.memory_probabilities, clean.memory_probabilities)


@pytest.mark.parametrize("fill", [-1000, -1e30, -np.inf, np.nan, 0, None])
def test_a_head_of_full_width_reads_as_a_cut_one(arrays, bare, read, fill):
    assert_alike(read(widened(arrays, fill)), read(arrays))
    for logits in (bare, changed(bare, lambda x: x - 30), changed(bare, np.float32)):
        np.testing.assert_array_equal(read(widened(logits, fill)).test.logits, logits["test_logits"])


def test_probabilities_and_predictions_of_full_width_keep_to_the_seen_classes(arrays, read):
    wide = widened(arrays, None)
    wide |= {f"{name}_probabilities": softmax(wide[f"{name}_logits"], axis=1) for name in ("memory", "test")}
    assert_alike(read(wide | {"test_predictions": wide["test_logits"].argmax(axis=1)}), read(arrays))


def test_task_of_class_may_be_shorter_or_longer_than_the_head(arrays, read):
    assert_alike(read(arrays | {"task_of_class": [*arrays["task_of_class"], 2, -1]}), read(arrays))
    wide = widened(arrays, -1000)
    assert_alike(read(wide | {"task_of_class": wide["task_of_class"][:7]}), read(arrays))


@pytest.mark.parametrize("key", ["test_labels", "memory_labels", "test_predictions"])
def test_an_unseen_class_is_no_label_or_prediction(arrays, read, key):
    wide = widened(arrays, -1000)
    with pytest.raises(UserError, match=f"{key} has column 4, which by task_of_class is not yet seen"):
        read(wide | {key: np.full(len(wide.get(key, wide["test_labels"])), 4)})


@pytest.mark.parametrize("fill", [-1000, -np.inf, None])
def test_a_log_softmax_of_full_width_is_refused(bare, fill):
    with pytest.raises(UserError, match="log-softmax"):
        checked_step(changed(widened(bare, fill), NORMALISED["log_softmax"]), 1)


COPIES = {"reordered": lambda x: x[::-1], "recomputed": lambda x: x * (1 + 1e-5 * np.cos(99 * x)), **PRECISIONS}


@pytest.mark.parametrize("copy", COPIES)
@pytest.mark.parametrize(
    ("into", "source", "message"),
    [
        ("memory", "test", "of the calibration memory is also in the test set"),
        ("near_a", "test", "of the OOD set a is also in the test set"),
        ("far_d", "memory", "of the OOD set d is also in the calibration memory"),
    ],
)
def test_sets_that_share_many_images_are_refused(bare, into, source, message, copy):
    bare[f"{into}_logits"][:20] = COPIES[copy](bare[f"{source}_logits"][:20])
    with pytest.raises(UserError, match=message):
        checked_step(bare, 1)


def test_a_few_duplicates_are_counted_and_ood_sets_may_overlap(bare):
    bare["memory_logits"][:3] = bare["test_logits"][:3]
    step = checked_step(bare | {"far_d_logits": bare["near_a_logits"]}, 1)
    assert step.duplicates == {"the calibration memory and the test set": 3}


@pytest.mark.parametrize("rounded", [*PRECISIONS.values(), lambda x: x.round(2)])
def test_two_mirrored_columns_are_no_leak_and_no_normalisation(rounded):
    random, saved = np.random.default_rng(0), {"task_of_class": np.zeros(2)}
    for name, size in (("memory", 200), ("test", 2000), ("far_a", 2000)):
        saved[f"{name}_logits"] = rounded(random.normal(0, 3, (size, 1)) * [1, -1])
    saved |= {"memory_labels": np.arange(200) % 2, "test_labels": np.arange(2000) % 2}
    assert checked_step(saved, 0).duplicates == {}
    with pytest.raises(UserError, match="100% of the calibration memory"):
        checked_step(saved | {"memory_logits": saved["test_logits"], "memory_labels": saved["test_labels"]}, 0)
