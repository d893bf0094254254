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
        return self.scale * F.linear(F.normalize(features), F.normalize(self.weight))

    @torch.no_grad()
    def reset_rows(self, rows: slice) -> None:
        """Called for a task's classes when it starts."""
        self.weight[rows] = nn.Linear(self.weight.shape[1], len(self.weight[rows])).weight
