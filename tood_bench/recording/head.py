"""Finds a model's features and head, by watching which of its layers gives the logits."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from torch import Tensor, nn

from tood_bench.outputs import Floats, Head
from tood_bench.recording.forward import SeenOutputs, as_array


def find_head(outputs: SeenOutputs, images: Tensor) -> tuple[nn.Module | None, Head | None]:
    """The layer whose input is the features, and the linear map from there to the logits, where there is one."""
    layers = {
        module: weight
        for module in outputs.model.modules()
        if isinstance(weight := getattr(module, "weight", None), Tensor) and weight.ndim == 2
    }
    with watched(list(layers)) as inputs:
        answer = outputs(images)
    candidates = [
        layer
        for layer in reversed(inputs)
        if inputs[layer].shape == (len(images), layers[layer].shape[1]) and len(layers[layer]) > outputs.columns.max()
    ]
    for layer in candidates:
        weight, bias = as_array(layers[layer])[outputs.columns], getattr(layer, "bias", None)
        offset = as_array(bias)[outputs.columns] if isinstance(bias, Tensor) else np.zeros(len(weight), np.float32)
        if head := _matching(Head(weight, offset), inputs[layer], answer["logits"]):
            return layer, head
    # A head that is not linear, such as a cosine one, still takes the features.
    is_last = candidates and candidates[0] is next(reversed(inputs))
    return candidates[0] if is_last and "features" not in answer else None, None


@contextmanager
def watched(layers: Sequence[nn.Module]) -> Iterator[dict[nn.Module, Floats]]:
    """Each layer's latest input, if that was a matrix, in the order of the calls."""
    inputs: dict[nn.Module, Floats] = {}

    def keep(layer: nn.Module, arguments: tuple[Any, ...]) -> None:
        inputs.pop(layer, None)
        if arguments and isinstance(arguments[0], Tensor) and arguments[0].ndim == 2:
            inputs[layer] = as_array(arguments[0])

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(keep))
        yield inputs


def _matching(head: Head, features: Floats, logits: Floats) -> Head | None:
    """The head, with any scale and offset that each column gets after it, as in BiC."""
    plain = head(features.astype(np.float64))
    error = np.abs(plain - logits).max() / np.abs(logits).max(initial=1e-30)
    if error < 1e-5:
        return head
    centred = plain - plain.mean(axis=0)
    scale = (centred * logits).sum(axis=0) / np.maximum((centred**2).sum(axis=0), 1e-30)
    offset = (logits - scale * plain).mean(axis=0)
    if np.abs(scale * plain + offset - logits).max() < 1e-3 * logits.std(axis=0).max():
        return Head(scale[:, None] * head.weight, scale * head.bias + offset)
    return head if error < 0.02 else None  # Half precision.
