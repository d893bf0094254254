"""Cases worked on paper. With one class a task, a task's energy is its logit."""

import math

import numpy as np
import pytest

from tood_bench.calibrators import Memory, Responses, calibrator
from tood_bench.errors import UserError

OLD = [0, 2, 4, 10]  # Mean 4, sd sqrt(14), median 3, median deviation 2.
NEW = [4, 8, 12, 16]  # Mean 10, sd sqrt(20), median 10, median deviation 4.


def memory_of(*own_logits, task_of_class=None):
    labels = np.repeat(np.arange(len(own_logits)), [len(own) for own in own_logits])
    logits = np.full((len(labels), len(own_logits)), 99.0)  # Another task's channel must not be read.
    logits[np.arange(len(labels)), labels] = np.concatenate(own_logits)
    return Memory(Responses(logits), labels, np.array(task_of_class or range(len(own_logits))))


def score(name, memory, logits, **settings):
    return calibrator(name, **settings).fitted(memory)(Responses(np.array([logits], dtype=float)))[0]


@pytest.mark.parametrize(
    ("name", "best", "second"),
    [
        ("task_max", 9, 7),
        ("mean_shift", 7 - 4 + 10, 9),
        ("robust_anchor", (7 - 3) / 2 * 4 + 10, 9),
        ("z_norm", (7 - 4) * math.sqrt(20 / 14) + 10, 9),
        ("task_temperature", 9 / math.sqrt(20), 7 / math.sqrt(14)),
    ],
)
def test_two_tasks(name, best, second):
    assert score(name, memory_of(OLD, NEW), [7, 9], margin=0) == pytest.approx(best)
    assert score(name, memory_of(OLD, NEW), [7, 9]) == pytest.approx(best + 0.5 * (best - second))


def test_energy_survives_large_logits():
    assert score("energy", memory_of(OLD, NEW), [1000, 1000 + math.log(3)]) == pytest.approx(1000 + math.log(4))


@pytest.mark.parametrize("logits", [[5, 3, 1], [1, 3, 5], [3, 1, 5], [3, 5, 1], [5, 1, 3]])
def test_the_margin_is_over_the_second_best_task(logits):
    assert score("task_max", memory_of(OLD, OLD, OLD), logits, margin=1) == 7


@pytest.mark.parametrize("name", ["task_max", "mean_shift", "robust_anchor", "z_norm"])
def test_with_one_task_it_is_the_energy(name):
    memory = memory_of(OLD, NEW, task_of_class=[0, 0])
    assert score(name, memory, [0, math.log(3)]) == pytest.approx(math.log(4))


def test_the_reference_is_the_newest_task_wherever_its_columns_are():
    assert score("mean_shift", memory_of(NEW, OLD, task_of_class=[1, 0]), [9, 7], margin=0) == 13


def test_unequal_tasks_pool_their_own_classes():
    half = math.log(0.5)
    logits = np.array([[1 + half, 50, 1 + half], [3 + half, 50, 3 + half], [50, 6, 50], [50, 8, 50]])
    memory = Memory(Responses(logits), np.array([0, 2, 1, 1]), np.array([0, 1, 0]))
    assert score("mean_shift", memory, [0, 1, math.log(3)], margin=0) == pytest.approx(math.log(4) - 2 + 7)


def test_a_task_with_no_spread_meets_the_floor():
    scaled = 1 / 1e-6 * (1.4826 * 4) + 10
    assert score("robust_anchor", memory_of([2, 2, 2], NEW), [3, 0], margin=0) == pytest.approx(scaled)


def test_split_calibrates_parts_of_a_task_apart():
    memory = memory_of(OLD, NEW, task_of_class=[0, 0])
    assert score("mean_shift", memory, [7, 9], split=2) == 15
    with pytest.raises(UserError, match="too few to split into 3"):
        score("mean_shift", memory, [7, 9], split=3)


def test_a_task_without_images_is_refused():
    with pytest.raises(UserError, match="too few images of task 0"):
        score("mean_shift", memory_of([], NEW), [7, 9])
