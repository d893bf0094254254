"""A backbone in the run's precision, under a float32 head that covers the classes seen so far."""

import copy
from collections.abc import Callable, Sequence
from itertools import islice, pairwise
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from tood_bench import settings
from tood_bench.devices import memory_layout


class Backbone(nn.Module):
    """Normalised images to n × `width` features. Build the layers in `__init__`, and set `width`."""

    Settings: ClassVar[type[settings.Settings]] = settings.Settings
    width: int
    normalisation: tuple[Sequence[float], Sequence[float]] | None = None
    """The mean and sd that pretrained weights expect, where they may differ from the dataset's."""
    is_pretrained: bool = False
    """Whether `load_pretrained` sets every weight, to the same values each time."""
    is_foldable: bool = False
    """Whether each batch norm that is declared right after a convolution is that convolution's only reader."""

    def __init__(self, settings: Any, image_size: int) -> None:
        super().__init__()
        self.settings = settings

    def load_pretrained(self) -> None:
        """Called before the first task. Nothing initialises the backbone afterwards."""

    def initialise_first_rows(self, rows: nn.Linear) -> None:
        """Give the first task's rows of the head other values than torch's default."""


class Network(nn.Module):
    def __init__(
        self, backbone: Backbone, classes: int, mean: Sequence[float], std: Sequence[float], precision: str
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.adapter = (
            nn.Identity() if backbone.normalisation is None else _Renormalise(mean, std, *backbone.normalisation)
        )
        # At full width from the start, so that every checkpoint has the same shapes.
        self.head: Any = nn.Linear(backbone.width, classes)
        self.seen = 0
        self.input_std, self.is_bfloat16 = tuple(std), precision == "bfloat16"

    def forward(self, images: Tensor) -> Tensor:
        return self.logits(self.features(images))

    @property
    def is_affine(self) -> bool:
        return type(self.head).forward is nn.Linear.forward

    def logits(self, features: Tensor) -> Tensor:
        return F.linear(features, *self.seen_head()) if self.is_affine else self.head(features)[:, : self.seen]

    def features(self, images: Tensor) -> Tensor:
        features = self.through(self.backbone, images)
        return features.float() if self.is_bfloat16 else features

    def through(self, layers: Callable[[Tensor], Any], images: Tensor) -> Any:
        """Run a part of the backbone, with its normalisation and in the run's precision."""
        if not self.is_bfloat16:
            return layers(self.adapter(images))
        with torch.autocast(images.device.type, torch.bfloat16):
            return layers(self.adapter(images))

    def seen_head(self) -> tuple[Tensor, Tensor]:
        weight, bias = self.head.weight[: self.seen], self.head.bias
        return weight, weight.new_zeros(self.seen) if bias is None else bias[: self.seen]

    @torch.no_grad()
    def grow(self, seen: int) -> None:
        """Cover more classes. Their rows start fresh, since weight decay has been shrinking them."""
        rows, self.seen = slice(self.seen, seen), seen
        if hasattr(self.head, "reset_rows"):
            self.head.reset_rows(rows)
        elif isinstance(self.head, nn.Linear):
            # Torch's own initialisation, as in Avalanche's growing head. Cross-entropy never trains what all rows have
            # in common, so a larger one stays in every energy as noise.
            fresh = nn.Linear(self.head.in_features, seen - rows.start)
            if not rows.start:
                self.backbone.initialise_first_rows(fresh)
            self.head.weight[rows] = fresh.weight
            if self.head.bias is not None:
                self.head.bias[rows] = fresh.bias

    def frozen(self, *, is_exact: bool = False) -> Network:
        """A fast copy in eval mode. An exact one computes in float32, whatever the run's precision."""
        frozen = copy.deepcopy(self).eval()
        frozen.is_bfloat16 &= not is_exact
        if frozen.backbone.is_foldable:
            _fold_batch_norms(frozen.backbone)
            dtype = torch.bfloat16 if frozen.is_bfloat16 else torch.float32
            for weight in islice(frozen.backbone.parameters(), 1):
                place(frozen.backbone.to(dtype), weight.device)
        return frozen.requires_grad_(False)


def place(module: nn.Module, device: torch.device) -> None:
    module.to(device)
    if memory_layout(device) == torch.channels_last:
        for tensor in (*module.parameters(), *module.buffers()):
            if tensor.dim() == 4:
                tensor.data = tensor.data.to(memory_format=torch.channels_last)


class _Renormalise(nn.Module):
    scale: Tensor
    shift: Tensor

    def __init__(self, *statistics: Sequence[float]) -> None:
        super().__init__()
        mean, std, new_mean, new_std = torch.tensor(statistics)[:, :, None, None]
        self.register_buffer("scale", std / new_std)
        self.register_buffer("shift", (mean - new_mean) / new_std)

    def forward(self, images: Tensor) -> Tensor:
        return images * self.scale + self.shift


def _fold_batch_norms(root: nn.Module) -> None:
    for module in list(root.modules()):
        for (first_name, first), (second_name, second) in pairwise(list(module.named_children())):
            if isinstance(first, nn.Conv2d) and isinstance(second, nn.BatchNorm2d):
                setattr(module, first_name, fuse_conv_bn_eval(first, second))
                setattr(module, second_name, nn.Identity())
