import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tood_bench.learners.base import Batch, Learner, Step
from tood_bench.learners.exemplars import offer_to_reservoir
from tood_bench.learners.settings import ErAceSettings
from tood_bench.outputs import Integers


class AsymmetricReplay(Learner):
    """Caccia et al. 2022 (ER-ACE): new images compete only with their batch's classes, and exemplars with all."""

    Settings = ErAceSettings
    is_capturable = True

    def setup(self) -> None:
        self.offered = 0

    def plan(self, images: Integers) -> Step:
        step = Step(np.concatenate([images, self.sample(self.exemplars)]) if self.task.old else images)
        admitted = offer_to_reservoir(self.exemplars, images, self.offered, self.settings.memory, self.random)
        self.exemplars, self.offered = admitted.exemplars, self.offered + len(images)
        return step

    def loss(self, batch: Batch) -> Tensor:
        if not self.task.old:
            return super().loss(batch)
        new, replayed = map(self.network, batch.images.tensor_split([batch.fresh]))
        labels, replayed_labels = batch.labels.tensor_split([batch.fresh])
        only_present = torch.full_like(new[0], -torch.inf).index_fill_(0, labels, 0)
        return F.cross_entropy(new + only_present, labels) + F.cross_entropy(replayed, replayed_labels)
