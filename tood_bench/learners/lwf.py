import copy

import torch.nn.functional as F
from torch import Tensor

from tood_bench.learners.base import Batch, Learner, distillation
from tood_bench.learners.settings import LwfSettings
from tood_bench.networks.network import Network


class LearningWithoutForgetting(Learner):
    """Li and Hoiem 2016: with no memory, keep the old classes' responses to the new task's images."""

    Settings = LwfSettings
    is_capturable = True
    distils = True

    def make_teacher(self) -> Network:
        if self.settings.teacher_in_train_mode:
            return copy.deepcopy(self.network).train().requires_grad_(False)
        return super().make_teacher()

    def loss(self, batch: Batch) -> Tensor:
        logits, old = self.network(batch.images), self.task.old
        fit = F.cross_entropy(logits[:, old:], batch.labels - old)
        if self.teacher is None:
            return fit
        if self.settings.divide_by_tasks:
            fit = fit / (self.task.number + 1)
        kept = distillation(logits[:, :old], self.teacher(batch.images), self.settings.temperature)
        return fit + self.settings.alpha * kept
