"""A packaged model. It needs no suite, no results and no data."""

import math
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL.Image import Image

from tood_bench.calibrators import CALIBRATORS, calibrator_from_arrays
from tood_bench.calibrators.tensors import TensorImages
from tood_bench.continual.training import assembled
from tood_bench.data.decoding import ImageFormat, fitted_pixels, open_image
from tood_bench.data.listing import images_below
from tood_bench.data.sources import NoiseImages
from tood_bench.data.viewing import shown
from tood_bench.devices import upload
from tood_bench.errors import UserError, located
from tood_bench.learners.base import TrainingData
from tood_bench.learners.catalog import LEARNERS
from tood_bench.learners.settings import TrainingSettings
from tood_bench.learners.state import restored_learner
from tood_bench.networks.catalog import BACKBONES
from tood_bench.outputs import Responses
from tood_bench.registry import Registry
from tood_bench.registry.source import find_modules_in
from tood_bench.runs.checkpoints import DamagedCheckpoint, read_checkpoint
from tood_bench.runs.hardware import choose_device, computing
from tood_bench.suite.methods import ConfiguredMethod

FORMAT = 1

Input = str | Path | Image


class Prediction(NamedTuple):
    path: str
    """Empty for an image that was given as such."""
    label: str | None
    score: float
    """Higher is more familiar."""
    accepted: bool
    error: str | None = None
    """Why the file cannot be read. It then has no label."""


class Model:
    """What `tood-bench package` wrote. `plug_ins` names the modules of your own that it may import."""

    def __init__(self, path: str | Path, *, device: str = "auto", plug_ins: Collection[str] = ()) -> None:
        self.device, path = choose_device(device), Path(path)
        state = _read(path, self.device)
        described = state["model"]
        self.format, self.precision = ImageFormat(**described["images"]), described["precision"]
        self.source = NoiseImages(self.format, self.device)
        tasks = described["task_of_class"]
        data = TrainingData(self.source, np.arange(len(tasks)), tasks)
        with located(str(path)), torch.random.fork_rng(devices=[]):
            backbone, learner, calibrator = (
                _configured(registry, described[registry.kind], plug_ins)
                for registry in (BACKBONES, LEARNERS, CALIBRATORS)
            )
            fresh = assembled(backbone, learner, TrainingSettings(**described["training"]), data, self.precision)
            self.learner = restored_learner(fresh, described["checkpoint"], state)
        self.network, kind = self.learner.network.frozen(), calibrator.method.load()
        runs_itself = self.learner.frozen_model() if "model" in kind.needs else None
        self.calibrator = calibrator_from_arrays(state["fitted"], kind, model=runs_itself, source=str(path))
        self.classes: list[str] = described["classes"][: self.learner.task.seen]
        self.threshold: float = -math.inf if described["threshold"] is None else described["threshold"]

    def predict(self, images: Input | Iterable[Input]) -> Iterator[Prediction]:
        """Files, folders or Pillow images, in order. It holds one batch at a time."""
        given = [images] if isinstance(images, Input) else images
        items = (item for each in given for item in ([each] if isinstance(each, Image) else _image_files(Path(each))))
        with ThreadPoolExecutor(torch.get_num_threads()) as threads:
            while batch := list(islice(items, self.source.forward_batch)):
                decoded = list(threads.map(self._pixels, batch))
                readable = [each for each in decoded if isinstance(each, np.ndarray)]
                answers = iter(self._answers(np.stack(readable)) if readable else ())
                for item, pixels in zip(batch, decoded, strict=True):
                    path = "" if isinstance(item, Image) else str(item)
                    yield (
                        Prediction(path, None, math.nan, False, pixels)
                        if isinstance(pixels, str)
                        else Prediction(path, *next(answers))
                    )

    def _pixels(self, item: Input) -> np.ndarray | str:
        try:
            return fitted_pixels(shown(item) if isinstance(item, Image) else open_image(str(item)), self.format)
        except UserError as error:
            return str(error)

    def _answers(self, pixels: np.ndarray) -> list[tuple[str, float, bool]]:
        with computing(self.device, self.precision):
            with torch.no_grad():
                images = self.source.normalise(upload(pixels, self.device))
                features = self.network.features(images)
                logits, columns = (
                    self.learner.scored_logits(features),
                    self.learner.class_scores(features).argmax(dim=1),
                )
            responses = Responses(
                logits.numpy(force=True), features.numpy(force=True), TensorImages(images, self.device)
            )
            scores = self.calibrator(responses).tolist()
        return [
            (self.classes[column], score, score >= self.threshold)
            for column, score in zip(columns.tolist(), scores, strict=True)
        ]


def _image_files(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise UserError(f"{path} is neither an image nor a folder.")
    return (path / name for name in images_below(path)) if path.is_dir() else iter([path])


def _read(path: Path, device: torch.device) -> dict[str, Any]:
    if not path.is_file():
        raise UserError(f"{path} is not a file. `tood-bench package` writes a model.")
    try:
        state = read_checkpoint(path, device)
    except DamagedCheckpoint:
        raise UserError(f"{path} is damaged, or is not a model from `tood-bench package`.") from None
    if "model" not in state:
        raise UserError(f"{path} is a run's checkpoint. `tood-bench package` makes a model of it.")
    if state["model"]["format"] != FORMAT:
        raise UserError(f"{path} was written by a newer tood-bench. Upgrade tood-bench to open it.")
    return state


def _configured(registry: Registry, described: dict[str, Any], plug_ins: Collection[str]) -> ConfiguredMethod:
    """A file must not choose what gets imported."""
    name = described["name"]
    if name not in registry.builtins and name.partition(":")[0] not in registry.families:
        module = name.partition(":")[0] if ":" in name else described["module"]
        if module not in plug_ins:
            raise UserError(
                f'Its {registry.kind} "{name}" is not built in. If you trust that code, pass --plug-in {module}.'
            )
        find_modules_in(Path.cwd())
    method = registry.find(name)
    if not method.is_builtin and method.version != described["version"]:
        raise UserError(f'"{name}" has been edited since this model was packaged. Run its suite, and package it again.')
    return ConfiguredMethod("", method, method.settings(**described["settings"]))
