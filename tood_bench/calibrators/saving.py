"""A fitted calibrator in a file: its name, settings and memory, from which loading fits it again.

The file is a NumPy archive of plain arrays and one JSON text. It holds no code and nothing of a calibrator's
inner state but a trained head, so it outlives changes to either.
"""

from __future__ import annotations

import json
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tood_bench.calibrators.base import Calibrator
from tood_bench.calibrators.catalog import CALIBRATORS
from tood_bench.calibrators.tensors import IMAGES_AT_ONCE, TensorImages, device_of, tensor
from tood_bench.calibrators.trained_head import TrainedHead
from tood_bench.errors import UserError, located
from tood_bench.files import atomic
from tood_bench.outputs import Head, HeadLesson, Memory, Responses

if TYPE_CHECKING:
    from torch import nn

FORMAT = 1

_SCORE_TOLERANCE = 1e-3  # Of the largest score: wide enough for float32 on another device.


def save_calibrator(fitted: Calibrator, path: str | Path) -> None:
    arrays: dict[str, Any] = calibrator_arrays(fitted)
    arrays["header"] = _text(arrays["header"])
    with atomic(Path(path)) as scratch, scratch.open("wb") as file:
        np.savez(file, **arrays)


def load_calibrator(
    path: str | Path, own_class: type[Calibrator] | None = None, *, model: nn.Module | None = None
) -> Calibrator:
    """The fitted calibrator again. Pass its class if it is your own, and the model if it runs the model.

    It warns if the calibrator no longer gives the memory the scores that it gave when it was saved.
    """
    with located(str(path)), _reading(), Path(path).open("rb") as file:
        arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
    return calibrator_from_arrays(arrays, own_class, model=model, source=str(path))


def calibrator_arrays(fitted: Calibrator) -> dict[str, np.ndarray]:
    """All that `save_calibrator` writes, as contiguous arrays of numbers, which safetensors can hold too."""
    memory = fitted.fitted_on()
    header = {"format": FORMAT, "name": _name(fitted), "settings": fitted.settings.model_dump(mode="json")}
    arrays: dict[str, np.ndarray] = {
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        "logits": memory.responses.logits,
        "labels": memory.labels,
        "task_of_class": memory.task_of_class,
        "scores": fitted(memory.responses),
    }
    if memory.responses.features is not None:
        arrays["features"] = memory.responses.features
    if memory.head is not None:
        arrays |= {"head_weight": memory.head.weight, "head_bias": memory.head.bias}
    if isinstance(fitted, TrainedHead):  # Its training images are not saved.
        arrays |= {f"{fitted.key}_weight": fitted.head.weight, f"{fitted.key}_bias": fitted.head.bias}
    if "model" in fitted.needs and (images := memory.responses.images) is not None:
        arrays["images"] = np.concatenate([batch.cpu().numpy() for batch in images.batches(IMAGES_AT_ONCE)])
    return {key: np.array(values, order="C") for key, values in arrays.items()}


def calibrator_from_arrays(
    arrays: Mapping[str, np.ndarray],
    own_class: type[Calibrator] | None = None,
    *,
    model: nn.Module | None = None,
    source: str = "The arrays",
) -> Calibrator:
    """`load_calibrator` for what `calibrator_arrays` gave. Errors and warnings begin with `source`."""
    with located(source):
        name, settings, memory, saved_scores = _unpacked(arrays, model)
        fitted = (own_class or _builtin_class(name))(**settings).fitted(memory)
    tolerance = _SCORE_TOLERANCE * np.abs(saved_scores).max()
    if not np.allclose(fitted(memory.responses), saved_scores, rtol=0, atol=tolerance):
        warnings.warn(
            f"{source}: {name} scores differently than when it was saved. Set its threshold anew.", stacklevel=2
        )
    return fitted


def _name(calibrator: Calibrator) -> str:
    """A built-in goes by its public name, which stays when its class moves."""
    target = f"{type(calibrator).__module__}:{type(calibrator).__qualname__}"
    return next((name for name, builtin in _builtins().items() if builtin == target), target)


def _builtins() -> dict[str, str]:
    families = {family: builtin for family, (builtin, _) in CALIBRATORS.families.items()}
    return {name: builtin.target for name, builtin in {**CALIBRATORS.builtins, **families}.items()}


def _builtin_class(name: str) -> type[Calibrator]:
    # A file must not choose what gets imported.
    if name not in _builtins():
        raise UserError(f'"{name}" is not built in, so pass its class: load_calibrator(path, TheClass).')
    return CALIBRATORS.find(f"{name}:" if name in CALIBRATORS.families else name).load()


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (OSError, zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"It cannot be read as a saved calibrator: {type(error).__name__}: {error}") from error


def _text(header: np.ndarray) -> str:
    """A file holds the header as text, and a mapping of numbers as that text's bytes."""
    return header.tobytes().decode() if header.dtype == np.uint8 else header.item()


def _unpacked(
    arrays: Mapping[str, np.ndarray], model: nn.Module | None
) -> tuple[str, dict[str, Any], Memory, np.ndarray]:
    with _reading():
        header = json.loads(_text(arrays["header"]))
        if header["format"] == FORMAT:
            return header["name"], header["settings"], _memory(arrays, model), arrays["scores"]
    raise UserError(f"It has format {header['format']}, and this release reads {FORMAT}. Upgrade tood-bench.")


def _memory(arrays: Mapping[str, np.ndarray], model: nn.Module | None) -> Memory:
    images = (
        TensorImages(tensor(arrays["images"]), device_of(model)) if "images" in arrays and model is not None else None
    )
    head = Head(arrays["head_weight"], arrays["head_bias"]) if "head_weight" in arrays else None
    responses = Responses(arrays["logits"], arrays.get("features"), images)

    def saved_head(lesson: HeadLesson) -> Head:
        if f"{lesson.key}_weight" not in arrays:
            raise UserError("It needs the training images, which a saved calibrator lacks.")
        return Head(arrays[f"{lesson.key}_weight"], arrays[f"{lesson.key}_bias"])

    return Memory(responses, arrays["labels"], arrays["task_of_class"], head, model, saved_head)
