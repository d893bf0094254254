"""Networks that differ only in their first weights, trained as one batch."""

import numpy as np
from torch import Tensor

from tood_bench.metrics import variance_split
from tood_bench.outputs import Floats
from tood_bench.regression.base import Regressor, Setup, squared_error
from tood_bench.regression.splits import Prediction

LOG_VARIANCE_RANGE = (-8.0, 4.0)


class DeepEnsemble(Regressor):
    """Lakshminarayanan et al. 2017, on squared error: the uncertainty is the members' disagreement."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup, setup.settings.members)

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        return squared_error(self.outputs(x), y)


class HeteroscedasticEnsemble(DeepEnsemble):
    """Lakshminarayanan et al. 2017: each member also predicts the noise, and is trained on the Gaussian likelihood."""

    heads = 2

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        mean, log_variance = self.outputs(x).unbind(dim=2)
        log_variance = log_variance.clamp(*LOG_VARIANCE_RANGE)
        return (log_variance + (y - mean).square() / log_variance.exp()).sum() / (2 * len(y))

    def validation_loss(self, x: Tensor, y: Tensor) -> Tensor:
        return self.loss(x, y)

    def summarise(self, outputs: Floats) -> Prediction:
        epistemic, aleatoric = variance_split(outputs[..., 0], np.exp(outputs[..., 1].clip(*LOG_VARIANCE_RANGE)))
        return Prediction(outputs[..., 0].mean(axis=0), np.sqrt(epistemic + aleatoric), epistemic, aleatoric)
