"""A Gaussian over the weights that training passed through."""

import math
from collections import deque

import torch
from torch import Tensor

from tood_bench.regression.base import Regressor, Setup, squared_error


class Swag(Regressor):
    """Maddox et al. 2019: the snapshots' mean, with their variances plus a low-rank covariance of the last few."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.snapshots = 0
        self.mean, self.squares = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        self.deviations: deque[Tensor] = deque(maxlen=self.settings.rank)

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        return squared_error(self.network.forward(self.weights, x), y)

    def validation_loss(self, x: Tensor, y: Tensor) -> Tensor:
        """Of the network itself: which steps are snapshots depends on the number of epochs, which is being chosen."""
        return self.loss(x, y)

    def observe(self, done: int, epochs: int) -> None:
        if done < min(epochs // 3 + 1, epochs - 1):  # However short the training, a variance takes two snapshots.
            return
        # Welford's update. The mean square less the squared mean would cancel to noise in float32.
        self.snapshots += 1
        step = self.weights - self.mean
        self.mean += step / self.snapshots
        self.deviations.append(self.weights - self.mean)
        self.squares += step * self.deviations[-1]

    def draw(self) -> Tensor:
        random, draws, rank = self.drawing(), self.settings.draws, len(self.deviations)
        diagonal = self.normal(random, draws, self.mean.shape[1]) * (self.squares / self.snapshots).sqrt()
        low_rank = self.normal(random, draws, rank) @ torch.cat(list(self.deviations)) / math.sqrt(rank - 1)
        return self.mean + math.sqrt(self.settings.scale) * (diagonal + low_rank)

    def outputs(self, x: Tensor) -> Tensor:
        return self.network.forward(self.draw(), x)
