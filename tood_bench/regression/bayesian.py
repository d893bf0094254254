"""A Gaussian for each weight, fitted by variational inference."""

import torch
from torch import Tensor

from tood_bench.regression.base import Regressor, Setup, squared_error


class BayesianNetwork(Regressor):
    """Blundell et al. 2015: the squared error of one draw, plus the divergence of the weights from a prior N(0, 1)."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.log_sd = torch.full_like(self.weights, self.settings.initial_log_sd, requires_grad=True)
        self.parameters.append(self.log_sd)
        self.lr *= self.settings.lr_factor

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        fit = squared_error(self.network.forward(self._draw(self.random, 1), x), y)
        return fit + self.settings.kl_weight * self.divergence() / len(y)

    def divergence(self) -> Tensor:
        return (((2 * self.log_sd).exp() + self.weights.square() - 1) / 2 - self.log_sd).sum()

    def outputs(self, x: Tensor) -> Tensor:
        return self.network.forward(self._draw(self.drawing(), self.settings.draws), x)

    def _draw(self, random: torch.Generator, draws: int) -> Tensor:
        return self.weights + self.log_sd.exp() * self.normal(random, draws, self.weights.shape[1])
