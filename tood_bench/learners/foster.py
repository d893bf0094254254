import copy
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tood_bench.devices import upload
from tood_bench.learners.base import Batch, Stage, Task, distillation
from tood_bench.learners.bounds import Replay
from tood_bench.learners.settings import FosterSettings
from tood_bench.networks.growing import SideBySide, expand
from tood_bench.networks.network import Network
from tood_bench.outputs import Integers


class Foster(Replay):
    """Wang et al. 2022, as in PyCIL: boost the last model with a second backbone, then compress the two into one.

    The two-backbone `network` is scored, and the compressed `student` starts the next task.
    """

    Settings = FosterSettings  # type: ignore[assignment]
    is_capturable = True

    student: Network

    def build(self, task: Task) -> None:
        if task.number > 1:
            self.network.backbone, self.network.head = self.student.backbone, self.student.head
        if task.number:
            self.old_head = copy.deepcopy(self.network.head).requires_grad_(False)
            self.student = copy.deepcopy(self.network)
            self.student.grow(task.seen)
            self.new_head = nn.Linear(expand(self.network).branch_width, task.seen)

    def stages(self) -> Sequence[Stage]:
        if not isinstance(self.network.backbone, SideBySide):
            return super().stages()
        images, settings = self.begin_task(), self.settings
        boosting = Stage(
            images,
            partial(self.boosting_loss, self.class_weights(images, settings.boosting_beta)),
            frozen=[*self.network.backbone.older, self.student],
        )
        compression = Stage(
            images,
            partial(self.compression_loss, self.class_weights(images, settings.compression_beta)),
            training=self.training.stretched(settings.compression_length, weight_decay=0.0),
            frozen=[self.network, self.new_head],
        )
        return [boosting, compression]

    def class_weights(self, images: Integers, beta: float) -> Tensor:
        """Cui et al. 2019: the inverse of each class's effective number of images, with a mean of 1."""
        weights = (1 - beta) / (1 - beta ** np.bincount(self.data.labels[images]).clip(min=1))
        return upload((weights / weights.mean()).astype(np.float32), self.device)

    def boosting_loss(self, weights: Tensor, batch: Batch) -> Tensor:
        features, old = self.network.features(batch.images), self.task.old
        logits, (old_features, new_features) = self.network.logits(features), features.chunk(2, dim=1)
        old_logits = self.old_head(old_features.detach())[:, :old]
        return (
            F.cross_entropy(logits / weights, batch.labels)
            + F.cross_entropy(self.new_head(new_features), batch.labels)
            + distillation(logits[:, :old], old_logits, self.settings.temperature)
        )

    def compression_loss(self, weights: Tensor, batch: Batch) -> Tensor:
        temperature = self.settings.temperature
        with torch.no_grad():  # Adding these logs multiplies the teacher's softened probabilities by the weights.
            balanced = self.network(batch.images) + temperature * weights.log()
        return distillation(self.student(batch.images), balanced, temperature)
