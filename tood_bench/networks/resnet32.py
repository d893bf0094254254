"""The CIFAR ResNet-32."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tood_bench.networks.catalog import ResNet32Settings
from tood_bench.networks.network import Backbone


class ResNet32(Backbone):
    """He et al. 2016: three stages of five basic blocks, with shortcuts that have no weights."""

    Settings = ResNet32Settings
    width = 64
    is_foldable = True

    def __init__(self, settings: ResNet32Settings, image_size: int) -> None:
        super().__init__(settings, image_size)
        widths = [16] * 5 + [32] * 5 + [64] * 5
        self.stem = nn.Sequential(_convolution(3, 16), nn.BatchNorm2d(16))
        self.blocks = nn.Sequential(*map(_Block, [16, *widths[:-1]], widths, strict=True))
        if settings.avalanche_init:
            for layer in self.modules():
                if isinstance(layer, nn.Conv2d):
                    nn.init.kaiming_normal_(layer.weight, mode="fan_in", nonlinearity="relu")

    def initialise_first_rows(self, rows: nn.Linear) -> None:
        if self.settings.avalanche_init:
            nn.init.normal_(rows.weight, std=self.width**-0.5)
            nn.init.zeros_(rows.bias)

    def forward(self, images: Tensor) -> Tensor:
        maps = self.stem(images)
        for block in self.blocks:
            maps = block(maps.relu_())
        maps = maps.relu_() if self.settings.final_relu else maps
        if maps.is_contiguous():
            return maps.mean((2, 3), dtype=torch.float32)
        return maps.movedim(1, -1).mean((1, 2), dtype=torch.float32)


class _Block(nn.Module):
    def __init__(self, narrow: int, wide: int) -> None:
        super().__init__()
        self.padding = (wide - narrow) // 2
        self.residual = nn.Sequential(
            _convolution(narrow, wide, stride=wide // narrow),
            nn.BatchNorm2d(wide),
            nn.ReLU(inplace=True),
            _convolution(wide, wide),
            nn.BatchNorm2d(wide),
        )

    def forward(self, maps: Tensor) -> Tensor:
        return self.residual(maps).add_(self.shortcut(maps))

    def shortcut(self, maps: Tensor) -> Tensor:
        if not self.padding:
            return maps
        if maps.is_contiguous():
            return F.pad(maps[:, :, ::2, ::2], (0, 0, 0, 0, self.padding, self.padding))
        # A slice does the same, but its gradient is not channels-last, which slows every layer before it.
        every_other = F.avg_pool2d(maps, kernel_size=1, stride=2)
        return F.pad(every_other.movedim(1, -1), (self.padding, self.padding)).movedim(-1, 1)


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return layer
