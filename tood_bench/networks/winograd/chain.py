"""ResNet-32's convolutions and the batch norms between them. Layer 0 is the stem, and each pair after it is a block."""

import ctypes
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from tood_bench.networks.winograd.library import Layer

_COLOURS, _LANES = 3, 8
_FROZEN_BATCH = 64


def run_training(images: Tensor, convolutions: Sequence[Any], norms: Sequence[Any]) -> Tensor:
    """The maps before the last ReLU, with every batch norm in train mode."""
    affines = [each for norm in norms[:-1] for each in (norm.weight, norm.bias)]
    output, shortcut = _Training.apply(_widened(images), norms, *(each.weight for each in convolutions), *affines)
    return norms[-1](output.movedim(-1, 1)).add_(shortcut.movedim(-1, 1))


def run_frozen(images: Tensor, convolutions: Sequence[Any]) -> Tensor:
    """The same without gradients, where each batch norm has been folded into its convolution."""
    weights, results = _laid_out([each.weight for each in convolutions]), []
    statistics = [torch.stack([torch.ones_like(each.bias), each.bias]) for each in convolutions]
    for batch in _widened(images).split(_FROZEN_BATCH):
        layers, maps = _linked(batch, weights, is_kept=False)
        for layer, each in zip(layers, statistics, strict=True):
            layer.point(statistics=each)
            layer.run(is_backward=False)
        results.append(maps[-1] + convolutions[-1].bias + maps[-3])
    return torch.cat(results).movedim(-1, 1)


class _Training(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, images: Tensor, norms: Sequence[Any], *parameters: Tensor) -> Any:
        weights = _laid_out(parameters[: len(norms)])
        layers, maps = _linked(images, weights, is_kept=any(ctx.needs_input_grad))
        # The last batch norm is left to torch, so to the kernels it is the identity.
        statistics = [torch.ones(4, layer.outputs) for layer in layers]
        for layer, norm, each in zip(layers, norms, statistics, strict=True):
            layer.eps, layer.momentum = norm.eps, norm.momentum
            layer.point(statistics=each)
            if norm is not norms[-1]:
                layer.point(norm_weight=norm.weight, norm_bias=norm.bias)
                layer.point(running_mean=norm.running_mean, running_variance=norm.running_var)
                norm.num_batches_tracked.add_(1)
        # Run back to back, the layers push Python out of the cache once and not 31 times.
        for layer in layers:
            layer.run(is_backward=False)
        ctx.layers = layers
        ctx.save_for_backward(*weights, *parameters, *statistics, *maps)
        return maps[-1], maps[-3]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor, shortcut_gradient: Tensor) -> Any:
        layers: list[Layer] = ctx.layers
        # Reading `saved_tensors` also refuses weights that have changed, and maps that have been freed.
        of_weights = [torch.zeros_like(each) for each in ctx.saved_tensors[: len(layers)]]
        of_norms = [torch.zeros(2, layer.outputs) for layer in layers]
        gradient, shortcut_gradient = gradient.contiguous(), shortcut_gradient.contiguous()
        spare: dict[Any, Tensor] = {}
        for number, layer in enumerate(layers):
            layer.point(weight_gradient=of_weights[number], norm_gradient=of_norms[number])
            layer.point(gradient=_reused(spare, number % 2, _output_shape(layer)))
        for start, end in zip(layers[1::2], layers[2::2], strict=True):
            start.shortcut_gradient = end.gradient
        layers[-1].point(gradient=gradient)
        layers[-2].point(shortcut_gradient=shortcut_gradient)
        for layer in reversed(layers):
            layer.run(is_backward=True)
        of_weights[0] = of_weights[0][..., :_COLOURS]
        rows = [row for each in of_norms[:-1] for row in each.unbind()]
        return None, None, *(each.movedim(-1, 1) for each in of_weights), *rows


def _linked(images: Tensor, weights: Sequence[Tensor], *, is_kept: bool) -> tuple[list[Layer], list[Tensor]]:
    """The layers, and the maps that they fill. The last three are the last block's input and its two outputs."""
    layers: list[Layer] = []
    maps, spare = [images], dict[Any, Tensor]()
    for number, each in enumerate(weights):
        count, side, _, inputs = maps[-1].shape
        layer = Layer(count, side, inputs, len(each), len(each) // inputs if number else 1)
        layer.point(weights=each)
        if number == 0:
            layer.point(input=images)
        else:
            layer.previous = ctypes.addressof(layers[-1])
        if number % 2:
            maps.append(_reused(spare, number if is_kept else "input", maps[-1].shape))
            layer.point(input=maps[-1])
            layer.shortcut = ctypes.addressof(layers[-2]) if number > 1 else None
        maps.append(_reused(spare, -number if is_kept else "output", _output_shape(layer)))
        layer.point(output=maps[-1])
        layers.append(layer)
    return layers, maps


def _reused(spare: dict[Any, Tensor], role: object, shape: tuple[int, ...]) -> Tensor:
    """Maps of one role and shape share their memory. A pass reads an image before it overwrites it."""
    if (role, shape) not in spare:
        spare[role, shape] = torch.empty(shape)
    return spare[role, shape]


def _output_shape(layer: Layer) -> tuple[int, ...]:
    return layer.images, layer.side // layer.stride, layer.side // layer.stride, layer.outputs


def _laid_out(weights: Sequence[Tensor]) -> list[Tensor]:
    return [_widened(weights[0]), *(each.movedim(1, -1).contiguous() for each in weights[1:])]


def _widened(colours: Tensor) -> Tensor:
    """Channels last, with zeros for those that fill the kernels' vectors."""
    return F.pad(colours.movedim(1, -1), (0, _LANES - _COLOURS)).contiguous()
