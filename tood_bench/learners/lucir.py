import math

import torch
import torch.nn.functional as F
from torch import Tensor

from tood_bench.learners.base import Batch, Task
from tood_bench.learners.bounds import Replay
from tood_bench.learners.settings import LucirSettings
from tood_bench.networks.heads import SplitCosineHead, cosines
from tood_bench.outputs import Integers


class Lucir(Replay):
    """Hou et al. 2019: a cosine head, features that keep their direction, and a margin between old and new classes."""

    Settings = LucirSettings
    is_capturable = True
    distils = True

    def build(self, task: Task) -> None:
        head = self.network.head
        self.network.head = SplitCosineHead(
            head.weight[: task.old], task.seen, head.scale if task.old else torch.ones(())
        )

    @torch.no_grad()
    def begin_task(self) -> Integers:
        if self.task.old:  # A new row starts at its class's mean direction, as long as the old rows are.
            head = self.network.head
            means = torch.stack([F.normalize(features).mean(dim=0) for features in self.features_by_class()])
            head.new.copy_(F.normalize(means) * head.old.norm(dim=1).mean())
        return super().begin_task()

    def loss(self, batch: Batch) -> Tensor:
        features, head = self.network.features(batch.images), self.network.head
        likeness = cosines(features, head.weight)
        fit = F.cross_entropy(head.scale * likeness, batch.labels)
        if self.teacher is None:
            return fit
        turned = 1 - F.cosine_similarity(features, self.teacher.features(batch.images)).mean()
        strength = self.settings.strength * math.sqrt(len(head.old) / len(head.new))
        return fit + strength * turned + self.margin_loss(likeness, batch.labels)

    def margin_loss(self, likeness: Tensor, labels: Tensor) -> Tensor:
        """The mean hinge over the exemplars and their nearest new classes."""
        new, is_exemplar = likeness[:, self.task.old :], labels < self.task.old
        nearest = new.topk(min(self.settings.negatives, new.shape[1])).values
        hinges = F.relu(self.settings.margin - likeness.gather(1, labels[:, None]) + nearest).mean(dim=1)
        return (hinges * is_exemplar).sum() / is_exemplar.sum().clamp(min=1)
