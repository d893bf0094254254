from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tood_bench.learners.base import Batch, Learner, ParameterGroup, Stage, Step, Task
from tood_bench.learners.closed_form import precise
from tood_bench.learners.gaussians import ClassGaussians
from tood_bench.learners.pretrained_settings import SlcaSettings
from tood_bench.networks.tuned_vit import transformer_of
from tood_bench.outputs import Integers

_ADDED_VARIANCE = 1e-4


class SlowLearner(Learner):
    """Zhang et al. 2023 (SLCA): fine-tune slowly, then align the head on draws from each class's Gaussian.

    Each task trains a head of its own. `network.head` is their aligned copy, which the next task does not start from.
    """

    Settings = SlcaSettings
    is_capturable = True

    def setup(self) -> None:
        self.heads = nn.ModuleList()
        self.gaussians = ClassGaussians(self.network.backbone.width)

    def build(self, task: Task) -> None:
        self.heads.append(nn.Linear(self.network.backbone.width, task.seen - task.old))
        self.gaussians.grow(task.seen)

    def stages(self) -> Sequence[Stage]:
        backbone = ParameterGroup(list(self.network.backbone.parameters()), self.settings.backbone_rate)
        tuning = Stage(self.task.images, parameters=[backbone, ParameterGroup(list(self.heads[-1].parameters()))])
        if self.task.number:
            return [tuning, self.alignment()]
        if transformer := transformer_of(self.network.backbone):
            transformer.norm.reset_parameters()
        return [tuning]

    def loss(self, batch: Batch) -> Tensor:
        return F.cross_entropy(self.heads[-1](self.network.features(batch.images)), batch.labels - self.task.old)

    def end_task(self) -> None:
        if not self.task.number:
            self.take_stock()

    @torch.no_grad()
    def take_stock(self) -> None:
        """Fit the new classes' Gaussians, and join the unaligned heads."""
        for label, features in enumerate(map(precise, self.features_by_class()), self.task.old):
            covariance = features.T.cov()
            covariance.diagonal().add_(_ADDED_VARIANCE)
            self.gaussians.put(label, features.mean(dim=0), covariance)
        for name, joined in zip(("weight", "bias"), self.network.seen_head(), strict=True):
            joined.copy_(torch.cat([head.get_parameter(name) for head in self.heads]))

    def alignment(self) -> Stage:
        factor = cache(lambda label: self.gaussians.factor(label).cpu().numpy())

        def plan(images: Integers) -> Step:
            noise = self.random.standard_normal((len(images), self.gaussians.width), np.float32)
            offsets = [
                factor(label) @ each for label, each in zip(self.data.labels[images].tolist(), noise, strict=True)
            ]
            ages = (self.data.task_of_class[self.data.labels[images], None] + 1) / (self.task.number + 1)
            return Step(images, {"offsets": np.stack(offsets), "scales": (0.9 + 0.1 * ages).astype(np.float32)})

        one_of_each_class = np.unique(self.data.labels, return_index=True)[1][: self.task.seen]
        schedule = {"epochs": self.settings.alignment_epochs, "schedule": "cosine", "warmup": 0.0}
        return Stage(
            one_of_each_class.repeat(self.settings.draws),
            self.alignment_loss,
            [ParameterGroup(list(self.network.head.parameters()))],
            self.training.model_copy(update=schedule),
            plan=plan,
            begin=self.take_stock,
            has_pixels=False,
        )

    def alignment_loss(self, batch: Batch) -> Tensor:
        logits = self.network.logits(
            batch.notes["scales"] * self.gaussians.means[batch.labels] + batch.notes["offsets"]
        )
        of_tasks = logits.split(np.bincount(self.data.task_of_class[: self.task.seen]).tolist(), dim=1)
        norm = torch.stack([each.norm(dim=1, keepdim=True) for each in of_tasks]).mean(dim=0) + 1e-7
        return F.cross_entropy(logits / (self.settings.temperature * norm), batch.labels)
