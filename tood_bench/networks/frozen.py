"""A checkpoint as a plain float32 model, with the methods that OpenOOD expects of a network."""

import numpy as np
import torch
from torch import Tensor, nn

from tood_bench.networks.network import Network


class FrozenModel(nn.Module):
    """Normalised images to the logits that are scored."""

    input_std: Tensor

    def __init__(self, network: Network, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.network = network.frozen(is_exact=True)
        self.fc = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
        self.fc.weight, self.fc.bias = (
            nn.Parameter(each.detach().clone(), requires_grad=False) for each in (weight, bias)
        )
        self.register_buffer("input_std", torch.tensor(network.input_std, device=weight.device))
        self.eval()

    def train(self, mode: bool = True) -> "FrozenModel":
        return super().train(False)

    def forward(self, images: Tensor, return_feature: bool = False) -> Tensor | tuple[Tensor, Tensor]:
        features = self.network.features(images)
        return (self.fc(features), features) if return_feature else self.fc(features)

    def forward_threshold(self, images: Tensor, threshold: float) -> Tensor:
        return self.fc(self.network.features(images).clip(max=threshold))

    def get_fc(self) -> tuple[np.ndarray, np.ndarray]:
        return self.fc.weight.cpu().numpy().copy(), self.fc.bias.cpu().numpy().copy()

    def get_fc_layer(self) -> nn.Linear:
        return self.fc
