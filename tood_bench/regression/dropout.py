"""Dropout that stays on after training."""

import torch
from torch import Tensor

from tood_bench.regression.base import Regressor, squared_error


class McDropout(Regressor):
    """Gal and Ghahramani 2016: the uncertainty is the disagreement between thinned copies of one network."""

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        return squared_error(self.with_masks_for_each_row(x), y)

    def outputs(self, x: Tensor) -> Tensor:
        draws = self.settings.draws
        # A draw's masks hold for every row, so that no prediction depends on a row's place in its set.
        return self.network.forward(self.weights.expand(draws, -1), x, self._masks(self.drawing(), draws, 1))

    def with_masks_for_each_row(self, x: Tensor) -> Tensor:
        return self.network.forward(self.weights, x, self._masks(self.random, 1, len(x)))

    def _masks(self, random: torch.Generator, draws: int, rows: int) -> list[Tensor]:
        kept = 1 - self.settings.dropout
        masks = (torch.empty(draws, rows, self.network.width).bernoulli_(kept, generator=random) for _ in range(2))
        return [(mask / kept).to(self.setup.device) for mask in masks]
