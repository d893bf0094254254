import torch
import torch.nn.functional as F
from torch import Tensor

from tood_bench.learners.base import Batch, distillation
from tood_bench.learners.bounds import Replay
from tood_bench.learners.settings import WaSettings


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

    @torch.no_grad()
    def end_task(self) -> None:
        if self.task.old:
            weight, _ = self.network.seen_head()
            old, new = weight[: self.task.old], weight[self.task.old :]
            new *= old.norm(dim=1).mean() / new.norm(dim=1).mean()
        super().end_task()
