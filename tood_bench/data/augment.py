"""Augmentation and normalisation of whole batches, on the device."""

import numpy as np
import torch
from torch import Tensor

from tood_bench.data.decoding import ImageFormat
from tood_bench.devices import memory_layout

PADDING = 4


def draw_crops(count: int, size: int, random: np.random.Generator) -> np.ndarray:
    """count × 2 × size: the rows and the columns that each image takes from its padded self. Half are mirrored."""
    lines = random.integers(2 * PADDING + 1, size=(count, 2, 1)) + np.arange(size)
    mirrored = random.random(count) < 0.5
    lines[mirrored, 1] = lines[mirrored, 1, ::-1]
    return lines


def crop(pixels: Tensor, lines: Tensor, border: Tensor | None = None) -> Tensor:
    """Apply `draw_crops` to a batch that has its channels last."""
    count, size, _, channels = pixels.shape
    padded = pixels.new_zeros(count, size + 2 * PADDING, size + 2 * PADDING, channels)
    if border is not None:
        padded[:] = border
    padded[:, PADDING:-PADDING, PADDING:-PADDING] = pixels
    images = torch.arange(count, device=pixels.device)
    return padded[images[:, None, None], lines[:, 0, :, None], lines[:, 1, None, :]]


class Normaliser:
    """n × H × W × 3 bytes to the network's input: n × 3 × H × W floats, in the device's layout."""

    def __init__(self, format: ImageFormat, device: torch.device) -> None:
        mean, std = torch.tensor([format.mean, format.std])
        self.scale, self.black = (1 / (255 * std)).to(device), (-mean / std).to(device)

    def __call__(self, pixels: Tensor) -> Tensor:
        return as_input(torch.addcmul(self.black, pixels.float(), self.scale))


def as_input(channels_last: Tensor) -> Tensor:
    return channels_last.permute(0, 3, 1, 2).contiguous(memory_format=memory_layout(channels_last.device))
