"""ImageNet's augmentation. torchvision draws each image's crop and jitter, and the device applies them to a batch."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

_AREAS, _RATIOS = [0.08, 1.0], [3 / 4, 4 / 3]
_JITTER = ([0.6, 1.4], [0.6, 1.4], [0.6, 1.4], [-0.1, 0.1])
_BRIGHTNESS, _CONTRAST, _SATURATION, _HUE = range(4)


def canvas_side(size: int) -> int:
    """At 224 pixels it is 512, which holds any crop of nine in ten of ImageNet's images."""
    return -(-size * 16 // 7)


def drawn_crops(images: Sequence[np.ndarray], size: int, seed: int) -> dict[str, np.ndarray]:
    """The host's part: each image's crop, copied as it is into the corner of a canvas, and the numbers for the rest."""
    from PIL import Image
    from torchvision.transforms import ColorJitter, RandomResizedCrop

    side = canvas_side(size)
    canvases, numbers = np.zeros((len(images), side, side, 3), np.uint8), []
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        for canvas, image in zip(canvases, images, strict=True):
            shape = torch.empty(()).expand(3, *image.shape[:2])
            top, left, height, width = RandomResizedCrop.get_params(shape, _AREAS, _RATIOS)
            is_mirrored = torch.rand(1).item() < 0.5
            order, *factors = ColorJitter.get_params(*_JITTER)
            crop = image[top : top + height, left : left + width]
            if max(height, width) > side:
                crop = np.asarray(Image.fromarray(crop).resize((size, size), Image.Resampling.BILINEAR))
            canvas[: crop.shape[0], : crop.shape[1]] = crop
            numbers.append([*crop.shape[:2], is_mirrored, *order.tolist(), *factors])
    return {"canvases": canvases, "numbers": np.array(numbers, np.float32)}


def augmented(drawn: Mapping[str, Tensor], size: int, *, jitters: bool = True) -> Tensor:
    """The device's part: n × size × size × 3 values from 0 to 255. Its shapes do not depend on what was drawn."""
    canvases, numbers = drawn["canvases"], drawn["numbers"]
    count, side = canvases.shape[:2]
    rows, columns = (_resampling(numbers[:, axis], side, size) for axis in (0, 1))
    columns = torch.where(numbers[:, 2, None, None] > 0, columns.flip(1), columns)
    shortened = (rows @ canvases.flatten(2).float()).view(count, size, side, 3)
    pixels = (shortened.permute(0, 3, 1, 2).flatten(1, 2) @ columns.mT).view(count, 3, size, size)
    return (_jittered(pixels, numbers[:, 3:7].long(), numbers[:, 7:]) if jitters else pixels).permute(0, 2, 3, 1)


def _resampling(lengths: Tensor, side: int, size: int) -> Tensor:
    """n × size × side: the weights of a bilinear resize with antialiasing, from each length to `size`."""
    scales, lengths = lengths[:, None, None] / size, lengths[:, None, None]
    sources, targets = (torch.arange(count, device=lengths.device) + 0.5 for count in (side, size))
    weights = (1 - (sources - targets[:, None] * scales).abs() / scales.clamp(min=1)).clamp(min=0) * (sources < lengths)
    return weights / weights.sum(dim=2, keepdim=True)


def _jittered(pixels: Tensor, order: Tensor, factors: Tensor) -> Tensor:
    """Each image has its own order. All but hue are blends, so a batch takes three before it and three after."""
    is_past_hue = (order == _HUE).cumsum(dim=1) > 0
    blends = torch.where(order == _HUE, 1, factors.gather(1, order))
    for turn in range(3):
        pixels = _blended(pixels, order[:, turn], torch.where(is_past_hue[:, turn], 1, blends[:, turn]))
    pixels = _hue_shifted(pixels, factors[:, _HUE, None, None, None])
    for turn in range(1, 4):
        pixels = _blended(pixels, order[:, turn], torch.where(is_past_hue[:, turn], blends[:, turn], 1))
    return pixels


def _blended(pixels: Tensor, steps: Tensor, factors: Tensor) -> Tensor:
    """Brightness blends with black, contrast with the mean grey, and saturation with each pixel's grey."""
    steps, factors = steps[:, None, None, None], factors[:, None, None, None]
    grey = (0.299 * pixels[:, :1]).add_(pixels[:, 1:2], alpha=0.587).add_(pixels[:, 2:], alpha=0.114)
    other = torch.where(steps == _SATURATION, grey, grey.mean((2, 3), keepdim=True) * (steps == _CONTRAST))
    return torch.lerp(other, pixels, factors).clamp_(0, 255)


def _hue_shifted(pixels: Tensor, turns: Tensor) -> Tensor:
    red, green, blue = pixels.split(1, dim=1)
    value = pixels.amax(dim=1, keepdim=True)
    chroma = value - pixels.amin(dim=1, keepdim=True)
    past_red = torch.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    sixths = torch.where(value == red, green - blue, past_red) / chroma.clamp(min=1e-6) + 6 * turns
    places = (sixths + torch.arange(5, 0, -2, device=pixels.device)[:, None, None]).remainder_(6)
    return value - chroma * torch.minimum(places, 4 - places).clamp_(0, 1)
