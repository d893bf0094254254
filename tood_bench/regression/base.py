"""What a regression method is: weights, a loss, and the networks whose mean predicts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from tood_bench import settings
from tood_bench.outputs import Floats
from tood_bench.regression.network import Architecture
from tood_bench.regression.settings import TrainingSettings
from tood_bench.regression.splits import Prediction
from tood_bench.seeds import derived_seed


@dataclass(frozen=True)
class Setup:
    name: str
    settings: Any
    training: TrainingSettings
    features: int
    seed: int
    device: torch.device


class Regressor(ABC):
    """Write `loss`, and `outputs` unless the trained networks are the ones that predict."""

    Settings: ClassVar[type[settings.Settings]] = settings.Settings
    heads: ClassVar[int] = 1

    def __init__(self, setup: Setup, members: int = 1) -> None:
        self.setup, self.settings, self.lr = setup, setup.settings, setup.training.lr
        self.network = Architecture(setup.features, setup.training.width, self.heads)
        generators = [torch.Generator().manual_seed(self.member_seed(member)) for member in range(members)]
        self.weights = torch.stack([self.network.initial(each) for each in generators]).to(setup.device)
        self.parameters = [self.weights.requires_grad_()]
        self.random = generators[0]
        """For the noise of training."""

    @abstractmethod
    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        """Summed over the members, so that each gets the gradient that it would get alone."""

    def observe(self, done: int, epochs: int) -> None:  # noqa: B027
        """Called before the first step, and after each."""

    def outputs(self, x: Tensor) -> Tensor:
        """Members or draws × rows × heads. Take any noise from `drawing`."""
        return self.network.forward(self.weights, x)

    def validation_loss(self, x: Tensor, y: Tensor) -> Tensor:
        return (self.outputs(x)[..., 0].mean(dim=0) - y).square().mean()

    def summarise(self, outputs: Floats) -> Prediction:
        return Prediction(outputs[..., 0].mean(axis=0), outputs[..., 0].std(axis=0, ddof=1))

    def drawing(self) -> torch.Generator:
        """It starts afresh at each call, so the predictor that is calibrated is the one that is tested."""
        return torch.Generator().manual_seed(derived_seed(self.setup.seed, f"{self.setup.name} draws"))

    def normal(self, random: torch.Generator, *shape: int) -> Tensor:
        """Drawn on the CPU, so that a seed means the same on every device."""
        return torch.randn(shape, generator=random).to(self.setup.device)

    def member_seed(self, member: int) -> int:
        return derived_seed(self.setup.seed, f"{self.setup.name} member", member)


def squared_error(outputs: Tensor, y: Tensor) -> Tensor:
    """The sum of the networks' mean squared errors."""
    return (outputs[..., 0] - y).square().sum() / len(y)
