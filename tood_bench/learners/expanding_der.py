from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from tood_bench.learners.base import Batch, Stage, Task
from tood_bench.learners.bounds import Replay
from tood_bench.learners.wa import align_weights
from tood_bench.networks.growing import SideBySide, expand


class ExpandingDer(Replay):
    """Yan et al. 2021, as in PyCIL: each task adds a backbone, and one head reads them all. Nothing is pruned."""

    is_capturable = True

    def build(self, task: Task) -> None:
        if task.number:
            self.auxiliary = nn.Linear(expand(self.network).branch_width, 1 + task.seen - task.old)

    def stages(self) -> Sequence[Stage]:
        if not isinstance(self.network.backbone, SideBySide):
            return super().stages()
        return [Stage(self.begin_task(), self.expanded_loss, frozen=self.network.backbone.older)]

    def expanded_loss(self, batch: Batch) -> Tensor:
        features = self.network.features(batch.images)
        newest = features[:, -self.auxiliary.in_features :]
        new_or_old = (batch.labels - self.task.old + 1).clamp(min=0)
        fit = F.cross_entropy(self.network.logits(features), batch.labels)
        return fit + F.cross_entropy(self.auxiliary(newest), new_or_old)

    def end_task(self) -> None:
        align_weights(self.network, self.task.old)
        super().end_task()
