from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor

from tood_bench.learners.base import Batch, Learner, Stage
from tood_bench.learners.pretrained_settings import L2pSettings
from tood_bench.networks.network import Backbone
from tood_bench.networks.tuned_vit import PromptedVit


class LearningToPrompt(Learner):
    """Wang et al. 2022: a frozen ViT reads each image with the prompts whose keys are nearest to it."""

    Settings = L2pSettings
    is_capturable = True

    def setup(self) -> None:
        given = self.settings
        self.network.backbone = PromptedVit(self.network.backbone, given.pool, given.length, given.picked)

    @property
    def vit(self) -> PromptedVit:
        assert isinstance(self.network.backbone, PromptedVit)
        return self.network.backbone

    def kept_backbone(self) -> Backbone:
        return self.vit.plain

    def stages(self) -> Sequence[Stage]:
        return [Stage(self.task.images, frozen=[self.vit.plain])]

    def loss(self, batch: Batch) -> Tensor:
        features, key_cosines = self.network.through(self.vit.prompted, batch.images)
        fit = F.cross_entropy(self.network.logits(features)[:, self.task.old :], batch.labels - self.task.old)
        return fit - self.settings.pull * key_cosines.sum(dim=1).mean()
