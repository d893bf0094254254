import numpy as np
import pytest

from tood_bench.scoring.saved import read_step


@pytest.fixture
def arrays():
    """A valid second checkpoint: tasks of three classes and of two, with their columns interleaved."""
    random = np.random.default_rng(0)
    weight, bias = np.eye(5, 6) + 0.1 * random.normal(size=(5, 6)), random.normal(size=5) / 10
    labels = {"memory": np.arange(40) % 5, "test": random.permutation(100) % 5}
    features = {name: 2 * np.eye(5, 6)[own] + random.normal(size=(len(own), 6)) for name, own in labels.items()}
    features |= {name: random.normal(size=(30, 6)) for name in ("near_a", "near_b_c", "far_d")}
    return {
        "task_of_class": np.array([1, 0, 0, 1, 0]),
        "head_weight": weight,
        "head_bias": bias,
        **{f"{name}_labels": own for name, own in labels.items()},
        **{f"{name}_features": own for name, own in features.items()},
        **{f"{name}_logits": own @ weight.T + bias for name, own in features.items()},
    }


@pytest.fixture
def read(tmp_path):
    """Saves arrays as `step_1.npz`, less those that are None, and reads them back."""

    def save_and_read(arrays):
        np.savez(tmp_path / "step_1.npz", **{key: value for key, value in arrays.items() if value is not None})
        return read_step(tmp_path / "step_1.npz", 1)

    return save_and_read
