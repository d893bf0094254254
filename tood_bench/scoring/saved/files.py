"""Finds and opens the step files."""

import re
import zipfile
import zlib
from pathlib import Path

import numpy as np

from tood_bench.errors import UserError, some, suggestion

LARGEST_FILE_BYTES = 16 * 2**30

OOD_KEY = re.compile(r"(near|far)_(.+)_(logits|features)", re.IGNORECASE)
_STEP_NAME = re.compile(r"step[_-]?(\d{1,6})\.npz", re.IGNORECASE)
_REQUIRED = ("task_of_class", "memory_logits", "memory_labels", "test_logits", "test_labels")
_OPTIONAL = (
    *("test_predictions", "memory_features", "test_features", "head_weight", "head_bias"),
    *("memory_probabilities", "test_probabilities", "raw_logits"),
)


def numbered_files(folder: Path) -> list[tuple[int, Path]]:
    """Whatever is named as a step, with its number."""
    return [(int(match[1]), path) for path in sorted(folder.iterdir()) if (match := _STEP_NAME.fullmatch(path.name))]


def step_files(folder: Path) -> list[Path]:
    """The files of checkpoints 0, 1, 2, ... in that order."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. It should hold step_0.npz, step_1.npz and so on.")
    steps: dict[int, Path] = {}
    for step, path in numbered_files(folder):
        if step in steps:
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
    except OSError, zipfile.BadZipFile:
        return False
    return True


def read_arrays(path: Path) -> dict[str, np.ndarray]:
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
        if key not in (*_REQUIRED, *_OPTIONAL) and not OOD_KEY.fullmatch(key):
            known = [*_REQUIRED, *_OPTIONAL, "near_<set>_logits", "far_<set>_logits"]
            raise UserError(f'"{key}" is not a known key. {suggestion(key, known)}')
    return arrays
