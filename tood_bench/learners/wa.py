import torch
import torch.nn.functional as F
from torch import Tensor

from tood_bench.learners.base import Batch, distillation
from tood_bench.learners.bounds import Replay
from tood_bench.learners.settings import WaSettings
from tood_bench.networks.network import Network


class WeightAlignment(Replay):
    """Zhao et al. 2020: replay and distil, then shrink the new classes' weights to the old ones' norm."""

    Settings = WaSettings
    is_capturable = True
    distils = True

    def loss(self, batch: Batch) -> Tensor:
        logits = self.network(batch.images)
        fit = F.cross_entropy(logits, batch.labels)
        if self.teacher is None:
            return fit
        kept = distillation(logits[:, : self.task.old], self.teacher(batch.images), self.settings.temperature)
        return torch.lerp(fit, kept, self.task.old / self.task.seen)

    def end_task(self) -> None:
        align_weights(self.network, self.task.old)
        super().end_task()


@torch.no_grad()
def align_weights(network: Network, old: int) -> None:
    """Scale the new classes' rows to the old ones' mean norm."""
    if old:
        weight, _ = network.seen_head()
        weight[old:] *= weight[:old].norm(dim=1).mean() / weight[old:].norm(dim=1).mean()
