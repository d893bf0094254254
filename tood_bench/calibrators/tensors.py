"""Between this package's arrays and torch's tensors. Torch is imported only once one of these is called."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tood_bench.errors import UserError
from tood_bench.outputs import Floats, Images, Integers, Responses

if TYPE_CHECKING:
    from torch import Tensor, device, nn

IMAGES_AT_ONCE = 64


@dataclass(frozen=True)
class TensorImages:
    """Normalised images that are already in memory."""

    pixels: Tensor
    device: device

    def take(self, rows: slice | Integers) -> TensorImages:
        return TensorImages(self.pixels[rows if isinstance(rows, slice) else tensor(rows)], self.device)

    def batches(self, size: int) -> Iterator[Tensor]:
        return (batch.to(self.device, copy=True) for batch in self.pixels.split(size))


def respond(model: nn.Module, images: Tensor) -> Responses:
    """What a calibrator scores, for a batch of normalised images. The model must take `return_feature=True`."""
    import torch

    with torch.no_grad():
        logits, features = model(images.to(device_of(model)), return_feature=True)
    return Responses(array(logits), array(features), TensorImages(images, device_of(model)))


def images_of(responses: Responses) -> Images:
    if responses.images is None:
        raise UserError("It runs the model on the images, which these responses lack.")
    return responses.images


def device_of(model: nn.Module) -> device:
    return next(model.parameters()).device


def tensor(values: Floats | Integers) -> Tensor:
    import torch

    return torch.from_numpy(np.ascontiguousarray(values))


def array(values: Tensor) -> Floats:
    return values.detach().cpu().double().numpy()
