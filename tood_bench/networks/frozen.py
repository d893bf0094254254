"""A checkpoint as a plain float32 model, with the methods that OpenOOD expects of a network."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from tood_bench.errors import UserError
from tood_bench.networks.network import Network


class FrozenModel(nn.Module):
    """Normalised images to the logits that are scored."""

    input_std: Tensor

    def __init__(
        self,
        network: Network,
        head: tuple[Tensor, Tensor] | Callable[[Tensor], Tensor],
        class_scores: Callable[[Tensor], Tensor],
        device: torch.device,
    ) -> None:
        """`head` is a weight and a bias or, where it is not affine, a function."""
        super().__init__()
        self.network = network.frozen(is_exact=True)
        self.fc = _linear(*head) if isinstance(head, tuple) else head
        self.class_scores = class_scores
        self.register_buffer("input_std", torch.tensor(network.input_std, device=device))
        self.eval()

    def train(self, mode: bool = True) -> FrozenModel:
        return super().train(False)

    def forward(self, images: Tensor, return_feature: bool = False) -> Tensor | tuple[Tensor, Tensor]:
        features = self.network.features(images)
        return (self.fc(features), features) if return_feature else self.fc(features)

    @torch.no_grad()
    def predict(self, images: Tensor) -> Tensor:
        """The logit column of the learner's own prediction, which need not have the largest scored logit."""
        return self.class_scores(self.network.features(images)).argmax(dim=1)

    def forward_threshold(self, images: Tensor, threshold: float) -> Tensor:
        return self.fc(self.network.features(images).clip(max=threshold))

    def get_fc(self) -> tuple[np.ndarray, np.ndarray]:
        layer = self.get_fc_layer()
        return layer.weight.cpu().numpy().copy(), layer.bias.cpu().numpy().copy()

    def get_fc_layer(self) -> nn.Linear:
        if not isinstance(self.fc, nn.Linear):
            raise UserError("It needs a linear head, and this learner's is not one.")
        return self.fc


def _linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    layer.weight, layer.bias = (nn.Parameter(each.detach().clone(), requires_grad=False) for each in (weight, bias))
    return layer
