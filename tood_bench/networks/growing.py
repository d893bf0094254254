"""A network that gains backbones."""

import copy

import torch
from torch import Tensor, nn

from tood_bench.networks.network import Backbone, Network


class SideBySide(Backbone):
    """Several backbones, whose features are joined. Only the newest is trained."""

    def __init__(self, first: Backbone) -> None:
        super().__init__(first.settings, 0)
        self.branches = nn.ModuleList([first])
        self.width = self.branch_width = first.width
        self.is_foldable = first.is_foldable

    @property
    def older(self) -> list[nn.Module]:
        return list(self.branches)[:-1]

    def add_branch(self) -> None:
        """A copy of the newest."""
        newest = copy.deepcopy(self.branches[-1])
        self.branches.requires_grad_(False).append(newest)
        self.width += self.branch_width

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat([branch(images) for branch in self.branches], dim=1)


@torch.no_grad()
def expand(network: Network) -> SideBySide:
    """Add a backbone, and widen the linear head, whose weights for the older features stay."""
    backbone = network.backbone if isinstance(network.backbone, SideBySide) else SideBySide(network.backbone)
    backbone.add_branch()
    narrow = network.head
    network.backbone, network.head = backbone, nn.Linear(backbone.width, narrow.out_features).to(narrow.weight.device)
    network.head.weight[:, : narrow.in_features] = narrow.weight
    network.head.bias.copy_(narrow.bias)
    return backbone
