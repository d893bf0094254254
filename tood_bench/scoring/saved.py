"""Reads the outputs that users save from their own training code: one `step_<t>.npz` for each checkpoint."""

import re
import zipfile
import zlib
from pathlib import Path

import numpy as np

from tood_bench.calibrators.numerics import softmax
from tood_bench.errors import UserError, some, suggestion
from tood_bench.outputs import Floats, Head, Integers, Memory, OodSet, Outputs, Responses, check_memory_size

LARGEST_FILE_BYTES = 16 * 2**30

_OOD_KEY = re.compile(r"(near|far)_(.+)_(logits|features)", re.IGNORECASE)
_REQUIRED = ("task_of_class", "memory_logits", "memory_labels", "test_logits", "test_labels")
_OPTIONAL = (
    *("test_predictions", "memory_features", "test_features", "head_weight", "head_bias"),
    *("memory_probabilities", "test_probabilities"),
)


def step_files(folder: Path) -> list[Path]:
    """The files of checkpoints 0, 1, 2, ... in that order."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. It should hold step_0.npz, step_1.npz and so on.")
    steps: dict[int, Path] = {}
    for path in sorted(folder.iterdir()):
        if match := re.fullmatch(r"step[_-]?(\d{1,6})\.npz", path.name, re.IGNORECASE):
            if (step := int(match[1])) in steps:
                raise UserError(f"{folder} has step {step} twice: {steps[step].name} and {path.name}.")
            steps[step] = path
    if missing := [f"step_{step}.npz" for step in range(max(steps, default=0) + 1) if step not in steps]:
        raise UserError(f"{folder} lacks {some(missing)}. Checkpoints count from 0, with one file for each task.")
    return [steps[step] for step in sorted(steps)]


def has_features(folder: Path) -> bool:
    """Whether every step has features. A damaged file is left for `read_step` to explain."""
    try:
        for path in step_files(folder):
            with zipfile.ZipFile(path) as archive:
                if "memory_features.npy" not in map(str.lower, archive.namelist()):
                    return False
    except (OSError, zipfile.BadZipFile):
        return False
    return True


def read_step(path: Path, checkpoint: int) -> Outputs:
    try:
        return _outputs(_read_arrays(path), checkpoint)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > LARGEST_FILE_BYTES:
            raise ValueError(f"it unpacks to more than {LARGEST_FILE_BYTES // 2**30} GiB")
        with np.load(path, allow_pickle=False) as file:
            arrays = {key.lower(): np.asarray(file[key]) for key in file.files}
            if len(arrays) < len(file.files):
                raise ValueError("two of its keys differ only in letter case")
    except (OSError, zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError) as error:
        raise UserError(f"It cannot be read as arrays of numbers: {error}") from error
    for key in arrays:
        if key not in (*_REQUIRED, *_OPTIONAL) and not _OOD_KEY.fullmatch(key):
            known = [*_REQUIRED, *_OPTIONAL, "near_<set>_logits", "far_<set>_logits"]
            raise UserError(f'"{key}" is not a known key. {suggestion(key, known)}')
    return arrays


def _outputs(arrays: dict[str, np.ndarray], checkpoint: int) -> Outputs:
    task_of_class = _integers(arrays, "task_of_class", None, checkpoint + 1)
    if len(np.unique(task_of_class)) != checkpoint + 1:
        raise UserError(f"task_of_class must name each of the tasks 0 to {checkpoint}.")
    classes = len(task_of_class)
    width = _floats(arrays, "memory_features", None, None).shape[1] if "memory_features" in arrays else None
    if width is None and (stray := [key for key in arrays if key.endswith("_features")]):
        raise UserError(f"It has {stray[0]}, but memory_features is missing.")

    def responses(prefix: str) -> Responses:
        logits = _floats(arrays, f"{prefix}_logits", None, classes)
        return Responses(logits, None if width is None else _floats(arrays, f"{prefix}_features", len(logits), width))

    head = None
    if "head_weight" in arrays or "head_bias" in arrays:
        head = Head(_floats(arrays, "head_weight", classes, width), _floats(arrays, "head_bias", classes))
    remembered, test = responses("memory"), responses("test")
    memory = Memory(remembered, _integers(arrays, "memory_labels", len(remembered), classes), task_of_class, head)
    check_memory_size(np.bincount(memory.labels, minlength=classes), task_of_class)
    _check_head(memory)
    labels = _integers(arrays, "test_labels", len(test), classes)
    if untested := sorted(set(range(checkpoint + 1)) - set(task_of_class[labels].tolist())):
        raise UserError(f"test_labels has no image of task {some(untested)}.")

    sets = sorted({match.group(1, 2) for key in arrays if (match := _OOD_KEY.fullmatch(key))})
    if not sets:
        raise UserError("It has no OOD set. Add near_<set>_logits or far_<set>_logits.")
    if len({name for _, name in sets}) < len(sets):
        raise UserError("One OOD set is both near and far.")
    ood = tuple(
        OodSet(name, "near" if group == "near" else "far", responses(f"{group}_{name}")) for group, name in sets
    )

    predictions = by_logits = test.logits.argmax(axis=1)
    if "test_predictions" in arrays:
        predictions = _integers(arrays, "test_predictions", len(test), classes)
    if "test_probabilities" in arrays or "memory_probabilities" in arrays:
        given = _probabilities(arrays, "test_probabilities", len(test), classes)
        own = _probabilities(arrays, "memory_probabilities", len(remembered), classes)
        return Outputs(
            memory, test, labels, ood, predictions if "test_predictions" in arrays else given.argmax(1), given, own
        )
    if (predictions != by_logits).any():  # The softmax of these logits is not what this learner believes.
        return Outputs(memory, test, labels, ood, predictions)
    probabilities = (softmax(each.logits.astype(np.float64)) for each in (test, remembered))
    return Outputs(memory, test, labels, ood, predictions, *probabilities)


def _check_head(memory: Memory) -> None:
    logits, features = memory.responses.logits, memory.responses.features
    if memory.head is not None and features is not None:
        error = float(np.abs(memory.head(features.astype(np.float64)) - logits).max())
        if error > 0.05 * max(1.0, float(np.abs(logits).max())):  # Wide enough for half precision.
            raise UserError(
                f"head_weight and head_bias do not turn memory_features into memory_logits: off by {error:.3g}."
            )


def _floats(arrays: dict[str, np.ndarray], key: str, *shape: int | None) -> Floats:
    if key not in arrays:
        raise UserError(f"{key} is missing.")
    array = arrays[key]
    if array.dtype.kind not in "fiu":
        raise UserError(f"{key} must hold numbers, not {array.dtype}.")
    if len(shape) == 1 and array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != len(shape) or any(size not in (None, real) for size, real in zip(shape, array.shape, strict=True)):
        wanted = " × ".join("any" if size is None else str(size) for size in shape)
        raise UserError(f"{key} has the shape {array.shape}, where {wanted} is needed.")
    if not array.size:
        raise UserError(f"{key} is empty.")
    if not np.isfinite(array).all():
        raise UserError(f"{key} has values that are NaN or infinite.")
    return array if array.dtype in (np.float32, np.float64) else array.astype(np.float64)


def _probabilities(arrays: dict[str, np.ndarray], key: str, *shape: int) -> Floats:
    values = _floats(arrays, key, *shape)
    if values.min() < 0 or np.abs(values.sum(axis=1) - 1).max() > 0.02:  # Wide enough for half precision.
        raise UserError(f"{key} must hold rows that are not negative and sum to 1, not logits or logarithms.")
    return values


def _integers(arrays: dict[str, np.ndarray], key: str, length: int | None, limit: int) -> Integers:
    values = _floats(arrays, key, length)
    if (bad := values[(values != values.round()) | (values < 0) | (values >= limit)]).size:
        raise UserError(f"{key} must hold whole numbers from 0 to {limit - 1}, but has {bad[0]:g}.")
    return values.astype(np.int64)
