"""Networks with two ReLU layers, several at once. Each is one row of weights, so one product serves them all."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Architecture:
    inputs: int
    width: int
    outputs: int

    @property
    def layers(self) -> list[tuple[int, int]]:
        return list(itertools.pairwise([self.inputs, self.width, self.width, self.outputs]))

    def initial(self, random: torch.Generator) -> Tensor:
        """One network's weights: those that `torch.nn.Linear` layers would get from this generator."""
        return torch.cat(
            [
                torch.empty(size).uniform_(-1 / math.sqrt(inputs), 1 / math.sqrt(inputs), generator=random)
                for inputs, outputs in self.layers
                for size in (outputs * inputs, outputs)
            ]
        )

    def forward(self, weights: Tensor, x: Tensor, masks: Sequence[Tensor] = ()) -> Tensor:
        """Networks × rows × outputs. If there are masks, they multiply the two hidden layers."""
        parts = weights.split([size for inputs, outputs in self.layers for size in (outputs * inputs, outputs)], dim=1)
        hidden = x.expand(len(weights), -1, -1)
        for layer, (inputs, outputs) in enumerate(self.layers):
            if layer:
                hidden = hidden.relu() * masks[layer - 1] if masks else hidden.relu()
            matrix, bias = parts[2 * layer].view(-1, outputs, inputs), parts[2 * layer + 1]
            hidden = torch.baddbmm(bias[:, None], hidden, matrix.mT)
        return hidden
