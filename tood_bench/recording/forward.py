"""Runs a user's model without leaving a trace on its training."""

import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tood_bench.errors import UserError
from tood_bench.outputs import Floats, Integers

Forward = Callable[[Tensor], Any]
"""From a batch of images to logits, or to a mapping with `logits` and perhaps `features` and `class_scores`."""


@contextmanager
def undisturbed(model: nn.Module) -> Iterator[None]:
    """In eval mode and without gradients. Afterward, each module's mode and all random state are as they were."""
    modes = {module: module.training for module in model.modules()}
    generators: list[tuple[Any, Any]] = [
        (random.getstate, random.setstate),
        (np.random.get_state, np.random.set_state),
        (torch.get_rng_state, torch.set_rng_state),
    ]
    if torch.cuda.is_initialized():
        generators.append((torch.cuda.get_rng_state_all, torch.cuda.set_rng_state_all))
    if any(weight.is_mps for weight in model.parameters()):
        generators.append((torch.mps.get_rng_state, torch.mps.set_rng_state))
    states = [(restore, get()) for get, restore in generators]
    try:
        model.eval()
        with torch.no_grad():
            yield
    finally:
        for module, is_training in modes.items():  # Parents first. An overridden `train` may do more than set a flag.
            if module.training != is_training:
                module.train(is_training)
        for restore, state in states:
            restore(state)


@dataclass(frozen=True)
class SeenOutputs:
    """Calls a model, and keeps the columns of the seen classes."""

    model: nn.Module
    forward: Forward
    columns: Integers

    def __call__(self, images: Tensor) -> dict[str, Floats]:
        weight = next((each for each in self.model.parameters() if each.is_floating_point()), None)
        if weight is not None:
            images = images.to(weight.device, weight.dtype if images.is_floating_point() else None)
        answer = self.forward(images)
        named = answer if isinstance(answer, Mapping) else {"logits": answer}
        outputs = {
            key: self._seen(key, named.get(key), len(images)) for key in {"logits"} | {"class_scores"} & {*named}
        }
        if isinstance(features := named.get("features"), Tensor):
            outputs["features"] = as_array(features.flatten(1))
        return outputs

    def _seen(self, key: str, values: Any, rows: int) -> Floats:
        if not isinstance(values, Tensor) or values.ndim != 2 or len(values) != rows:
            given = f"the shape {tuple(values.shape)}" if isinstance(values, Tensor) else type(values).__name__
            raise UserError(
                f"The model's {key} must be a tensor with a row for each image, not {given}. "
                "Pass forward=, a function from images to logits."
            )
        if values.shape[1] <= self.columns.max():
            raise UserError(
                f"The model gives {values.shape[1]} columns, but a seen class has column {self.columns.max()}. "
                "Check columns=, and that this is the task it has just learned."
            )
        return as_array(values).take(self.columns, axis=1)


def as_array(values: Tensor) -> Floats:
    """A copy, since a model may write to its tensor again."""
    return values.detach().to("cpu", torch.float32, copy=True).numpy()
