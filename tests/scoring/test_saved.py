import numpy as np
import pytest

from tood_bench.errors import UserError
from tood_bench.scoring.saved import read_step, step_files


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
