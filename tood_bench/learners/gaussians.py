"""A mean and a full matrix for each class, in half the space."""

import torch
from torch import Tensor, nn


class ClassGaussians(nn.Module):
    """Holds the lower triangle of each matrix's Cholesky factor, and only for the classes seen so far."""

    means: Tensor
    triangles: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.register_buffer("means", torch.zeros(0, width))
        self.register_buffer("triangles", torch.zeros(0, width * (width + 1) // 2))

    def grow(self, classes: int) -> None:
        self.means, self.triangles = (
            torch.cat([each, each.new_zeros(classes - len(each), each.shape[1])])
            for each in (self.means, self.triangles)
        )

    def put(self, label: int, mean: Tensor, matrix: Tensor) -> None:
        self.means[label] = mean.float()
        self.triangles[label] = torch.linalg.cholesky(matrix).float().to(self.means.device)[self._lower()]

    def factor(self, label: int) -> Tensor:
        """L, where L Lᵀ is the class's matrix."""
        return self.means.new_zeros(self.width, self.width).masked_scatter_(self._lower(), self.triangles[label])

    def _lower(self) -> Tensor:
        return self.means.new_ones(self.width, self.width, dtype=torch.bool).tril_()
