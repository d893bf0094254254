"""From one step's arrays to its `Outputs`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tood_bench.calibrators.numerics import softmax
from tood_bench.errors import UserError, located, some
from tood_bench.outputs import Floats, Head, Integers, Memory, OodSet, Outputs, Responses, check_memory_size
from tood_bench.scoring.saved.arrays import StepArrays
from tood_bench.scoring.saved.files import OOD_KEY, read_arrays
from tood_bench.scoring.saved.normalised import SAMPLED_ROWS, normalising_sign, softmax_sign
from tood_bench.scoring.saved.overlap import count_duplicates
from tood_bench.scoring.saved.sampling import evenly


@dataclass(frozen=True)
class Step:
    outputs: Outputs
    duplicates: dict[str, int]
    """The few images that two sets share, by the names of the two."""
    named_tasks: int
    """With the future tasks of a head of full width."""


def read_step(path: Path, checkpoint: int) -> Outputs:
    return open_step(path, checkpoint).outputs


def open_step(path: Path, checkpoint: int) -> Step:
    with located(str(path)):
        return checked_step(read_arrays(path), checkpoint)


def checked_step(saved: Mapping[str, np.ndarray], checkpoint: int) -> Step:
    arrays = StepArrays(saved, checkpoint)
    task_of_class = arrays.task_of_class
    width = arrays.floats("memory_features", None, None).shape[1] if "memory_features" in arrays else None
    if width is None and (stray := [key for key in saved if key.endswith("_features")]):
        raise UserError(f"It has {stray[0]}, but memory_features is missing.")
    head = None
    if "head_weight" in arrays or "head_bias" in arrays:
        head = Head(arrays.seen_rows("head_weight", width), arrays.seen_rows("head_bias"))

    remembered, test = (_responses(arrays, name, width, head) for name in ("memory", "test"))
    memory = Memory(remembered, arrays.classes("memory_labels", len(remembered)), task_of_class, head)
    check_memory_size(np.bincount(memory.labels, minlength=len(task_of_class)), task_of_class)
    _check_head(memory)
    labels = arrays.classes("test_labels", len(test))
    if untested := sorted(set(range(checkpoint + 1)) - set(task_of_class[labels].tolist())):
        raise UserError(f"test_labels has no image of task {some(untested)}.")

    sets = sorted({match.group(1, 2) for key in saved if (match := OOD_KEY.fullmatch(key))})
    if not sets:
        raise UserError("It has no OOD set. Add near_<set>_logits or far_<set>_logits.")
    if len({name for _, name in sets}) < len(sets):
        raise UserError("One OOD set is both near and far.")
    ood = tuple(
        OodSet(name, "near" if group == "near" else "far", _responses(arrays, f"{group}_{name}", width, head))
        for group, name in sets
    )
    outputs = Outputs(memory, test, labels, ood, *_beliefs(arrays, test, remembered))
    return Step(outputs, count_duplicates(outputs), arrays.named_tasks)


def _responses(arrays: StepArrays, name: str, width: int | None, head: Head | None) -> Responses:
    key = f"{name}_logits"
    logits = arrays.seen_columns(key)
    responses = Responses(logits, None if width is None else arrays.floats(f"{name}_features", len(logits), width))
    # A softmax over a head of full width shows only with the unseen columns.
    views = [logits] if logits.shape[1] == arrays.width else [arrays.uncut(key), logits]
    advice = "OOD scores need the logits as the head gives them, so save those."
    if sign := next(filter(None, map(softmax_sign, views)), None):
        raise UserError(f"{key} {sign}. {advice}")
    sign = next(filter(None, map(normalising_sign, views)), None)
    if sign and not arrays.is_set("raw_logits") and not _comes_from(head, responses):
        raise UserError(f"{key} {sign}. {advice} If these are, as a cosine head's can be, set raw_logits=True.")
    return responses


def _comes_from(head: Head | None, responses: Responses) -> bool:
    if head is None or responses.features is None:
        return False
    rows = evenly(len(responses), SAMPLED_ROWS)
    logits = responses.logits[rows]
    return bool(np.abs(head(responses.features[rows].astype(np.float64)) - logits).max() < 0.02 * np.abs(logits).max())


def _beliefs(arrays: StepArrays, test: Responses, memory: Responses) -> tuple[Integers, Floats | None, Floats | None]:
    """The learner's predictions, and its probabilities on the test set and the memory where they are known."""
    given = None
    if "test_probabilities" in arrays or "memory_probabilities" in arrays:
        given = arrays.probabilities("test_probabilities", len(test))
    predictions = by_largest = (test.logits if given is None else given).argmax(axis=1)
    if "test_predictions" in arrays:
        # The largest of a full-width row can be unseen. The same rule among the seen classes is `by_largest`.
        uncut = arrays.uncut("test_logits" if given is None else "test_probabilities").argmax(axis=1)
        if (arrays.saved_columns("test_predictions", len(test)) != uncut).any():
            predictions = arrays.classes("test_predictions", len(test))
    if given is not None:
        return predictions, given, arrays.probabilities("memory_probabilities", len(memory))
    if (predictions != by_largest).any():  # The softmax of these logits is not what this learner believes.
        return predictions, None, None
    return predictions, softmax(test.logits.astype(np.float64)), softmax(memory.logits.astype(np.float64))


def _check_head(memory: Memory) -> None:
    logits, features = memory.responses.logits, memory.responses.features
    if memory.head is not None and features is not None:
        error = float(np.abs(memory.head(features.astype(np.float64)) - logits).max())
        if error > 0.05 * max(1.0, float(np.abs(logits).max())):  # Wide enough for half precision.
            raise UserError(
                f"head_weight and head_bias do not turn memory_features into memory_logits: off by {error:.3g}."
            )
