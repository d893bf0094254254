"""A fitted calibrator in a file: its name, settings and memory, from which loading fits it again.

The file is a NumPy archive of plain arrays and one JSON text. It holds no code and nothing of a calibrator's
inner state, so it outlives changes to either.
"""

import json
import warnings
import zipfile
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tood_bench.calibrators.base import Calibrator
from tood_bench.calibrators.catalog import CALIBRATORS
from tood_bench.calibrators.tensors import IMAGES_AT_ONCE, TensorImages, device_of, tensor
from tood_bench.errors import UserError
from tood_bench.files import atomic
from tood_bench.outputs import Head, Memory, Responses

if TYPE_CHECKING:
    from torch import nn

FORMAT = 1

_SCORE_TOLERANCE = 1e-3  # Of the largest score: wide enough for float32 on another device.


def save_calibrator(fitted: Calibrator, path: str | Path) -> None:
    memory = fitted.fitted_on()
    arrays: dict[str, Any] = {
        "header": json.dumps(
            {"format": FORMAT, "name": _name(fitted), "settings": fitted.settings.model_dump(mode="json")}
        ),
        "logits": memory.responses.logits,
        "labels": memory.labels,
        "task_of_class": memory.task_of_class,
        "scores": fitted(memory.responses),
    }
    if memory.responses.features is not None:
        arrays["features"] = memory.responses.features
    if memory.head is not None:
        arrays |= {"head_weight": memory.head.weight, "head_bias": memory.head.bias}
    if "model" in fitted.needs and (images := memory.responses.images) is not None:
        arrays["images"] = np.concatenate([batch.cpu().numpy() for batch in images.batches(IMAGES_AT_ONCE)])
    with atomic(Path(path)) as scratch, scratch.open("wb") as file:
        np.savez(file, **arrays)


def load_calibrator(
    path: str | Path, own_class: type[Calibrator] | None = None, *, model: "nn.Module | None" = None
) -> Calibrator:
    """The fitted calibrator again. Pass its class if it is your own, and the model if it runs the model.

    It warns if the calibrator no longer gives the memory the scores that it gave when it was saved.
    """
    try:
        name, settings, memory, saved_scores = _read(Path(path), model)
        fitted = (own_class or _builtin_class(name))(**settings).fitted(memory)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    tolerance = _SCORE_TOLERANCE * np.abs(saved_scores).max()
    if not np.allclose(fitted(memory.responses), saved_scores, rtol=0, atol=tolerance):
        warnings.warn(
            f"{path}: {name} scores differently than when it was saved. Set its threshold anew.", stacklevel=2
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


def _read(path: Path, model: "nn.Module | None") -> tuple[str, dict[str, Any], Memory, np.ndarray]:
    try:
        with path.open("rb") as file:
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
        header = json.loads(arrays["header"].item())
        if header["format"] == FORMAT:
            return header["name"], header["settings"], _memory(arrays, model), arrays["scores"]
    except (OSError, zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"It cannot be read as a saved calibrator: {type(error).__name__}: {error}") from error
    raise UserError(f"It has format {header['format']}, and this release reads {FORMAT}. Upgrade tood-bench.")


def _memory(arrays: dict[str, np.ndarray], model: "nn.Module | None") -> Memory:
    images = (
        TensorImages(tensor(arrays["images"]), device_of(model)) if "images" in arrays and model is not None else None
    )
    head = Head(arrays["head_weight"], arrays["head_bias"]) if "head_weight" in arrays else None
    responses = Responses(arrays["logits"], arrays.get("features"), images)
    return Memory(responses, arrays["labels"], arrays["task_of_class"], head, model)
