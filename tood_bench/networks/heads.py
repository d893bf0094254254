"""Heads that are not affine. Any module from features to a logit for each class of the stream can be one."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class CosineHead(nn.Module):
    """A scale times the cosine of the features and each class's row."""

    def __init__(self, width: int, classes: int, scale: float = 1.0, *, learns_scale: bool = True) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.Linear(width, classes).weight.detach())
        self.scale = nn.Parameter(torch.tensor(scale), requires_grad=learns_scale)

    def forward(self, features: Tensor) -> Tensor:
        return self.scale * cosines(features, self.weight)

    @torch.no_grad()
    def reset_rows(self, rows: slice) -> None:
        """Called for a task's classes when it starts."""
        self.weight[rows] = nn.Linear(self.weight.shape[1], len(self.weight[rows])).weight


class SplitCosineHead(nn.Module):
    """A cosine head whose old rows are no parameters, so that not even weight decay moves them."""

    old: Tensor

    def __init__(self, old: Tensor, classes: int, scale: Tensor) -> None:
        super().__init__()
        self.register_buffer("old", old.detach())
        self.new = nn.Parameter(nn.Linear(old.shape[1], classes - len(old)).weight.detach())
        self.scale = nn.Parameter(scale.detach().clone())

    @property
    def weight(self) -> Tensor:
        return torch.cat([self.old, self.new])

    def forward(self, features: Tensor) -> Tensor:
        return self.scale * cosines(features, self.weight)


class RandomFeatureHead(nn.Module):
    """Linear in ReLU(features × a fixed standard normal matrix)."""

    projection: Tensor
    weight: Tensor

    def __init__(self, width: int, classes: int, random_features: int) -> None:
        super().__init__()
        self.register_buffer("projection", torch.randn(width, random_features))
        self.register_buffer("weight", torch.zeros(classes, random_features))

    def projected(self, features: Tensor) -> Tensor:
        return (features @ self.projection).relu_()

    def forward(self, features: Tensor) -> Tensor:
        return F.linear(self.projected(features), self.weight)


def cosines(features: Tensor, rows: Tensor) -> Tensor:
    return F.linear(F.normalize(features), F.normalize(rows))
