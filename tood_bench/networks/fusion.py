"""oneDNN's convolutions that also add and rectify, which saves a frozen network two passes over its maps.

These are the kernels that `torch.compile` would pick, without its compile time for every checkpoint.
"""

from typing import Any

import torch
from torch import Tensor


def serves(layer: Any) -> bool:
    """Only a frozen copy, with its batch norms folded in, has bfloat16 weights."""
    return layer.weight.dtype == torch.bfloat16 and layer.weight.is_cpu and torch.cpu._is_avx512_bf16_supported()


def convolve_relu(layer: Any, maps: Tensor) -> Tensor:
    return torch.ops.mkldnn._convolution_pointwise(_prepared(maps), *_arguments(layer), "relu", [], "")


def convolve_onto(total: Tensor, layer: Any, maps: Tensor, then_relu: bool) -> Tensor:
    """Overwrites `total`."""
    add: tuple[Any, ...] = ("add", 1.0, "relu" if then_relu else None, [], "")
    return torch.ops.mkldnn._convolution_pointwise_.binary(_prepared(total), maps, *_arguments(layer), *add)


def _prepared(maps: Tensor) -> Tensor:
    return maps.bfloat16().contiguous(memory_format=torch.channels_last)


def _arguments(layer: Any) -> tuple[Any, ...]:
    return layer.weight, layer.bias, layer.padding, layer.stride, layer.dilation, layer.groups
