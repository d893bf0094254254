import torch
import torch.nn.functional as F
from torch import Tensor

from tood_bench.data.sources import ImageRows
from tood_bench.learners.base import Batch, Learner
from tood_bench.learners.settings import EwcSettings


class ElasticWeightConsolidation(Learner):
    """Kirkpatrick et al. 2017: tie each weight to its last value, as firmly as the old tasks depend on it.

    This is the online form (Schwarz et al. 2018) with no decay: one anchor, and the tasks' Fisher information summed.
    """

    Settings = EwcSettings
    is_capturable = True

    def setup(self) -> None:
        self.anchor = self._weights().detach()
        self.fisher = torch.zeros_like(self.anchor)

    def loss(self, batch: Batch) -> Tensor:
        fit = super().loss(batch)
        if not self.task.old:
            return fit
        # A stiffer spring than 1 / lr would throw a weight past its anchor, further with every step.
        stiffness = (self.settings.strength * self.fisher).clamp(max=1 / self.training.lr)
        return fit + (stiffness * (self._weights() - self.anchor).square()).sum() / 2

    def end_task(self) -> None:
        images = self.random.permutation(self.task.images)[: self.settings.fisher_images]
        parameters = [weight for weight in self.network.eval().parameters() if weight.requires_grad]
        for image in ImageRows(self.data.source, images).batches(1):
            logits = self.network(image)
            drawn = torch.multinomial(logits.detach().softmax(dim=1), 1)[0]
            gradients = torch.autograd.grad(F.cross_entropy(logits, drawn), parameters, materialize_grads=True)
            self.fisher += torch.cat([gradient.flatten() for gradient in gradients]).square() / len(images)
        self.anchor = self._weights().detach()

    def _weights(self) -> Tensor:
        return torch.cat([weight.flatten() for weight in self.network.parameters() if weight.requires_grad])
