import math
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tood_bench.learners.base import Batch, Stage
from tood_bench.learners.closed_form import ClosedForm, precise
from tood_bench.learners.pretrained_settings import RanpacSettings
from tood_bench.learners.ridge import RidgeSums, best_penalty, ridge_by_kernel
from tood_bench.networks.heads import CosineHead, RandomFeatureHead
from tood_bench.networks.network import Backbone
from tood_bench.networks.tuned_vit import AdaptedVit
from tood_bench.outputs import Integers

_ROWS_AT_ONCE = 8192


class RanPac(ClosedForm):
    """McDonnell et al. 2023: ridge regression on random features, after an optional first task of adapter tuning."""

    Settings = RanpacSettings
    is_capturable = True

    def setup(self) -> None:
        network, classes, settings = self.network, len(self.data.task_of_class), self.settings
        width, self.penalty = network.backbone.width, 1.0
        network.head = (
            RandomFeatureHead(width, classes, settings.projection)
            if settings.projection
            else nn.Linear(width, classes, bias=False).requires_grad_(False)
        )
        if settings.adapter:
            network.backbone = AdaptedVit(network.backbone, settings.adapter)
            self.tuning_head = CosineHead(width, self.data.task(0).seen)

    def kept_backbone(self) -> Backbone:
        backbone = self.network.backbone
        return backbone.plain if isinstance(backbone, AdaptedVit) else backbone

    def stages(self) -> Sequence[Stage]:
        is_tuned = self.settings.adapter and not self.task.number
        return [Stage(self.task.images, frozen=[self.kept_backbone()])] if is_tuned else []

    def loss(self, batch: Batch) -> Tensor:
        return F.cross_entropy(self.tuning_head(self.network.features(batch.images)), batch.labels)

    @torch.no_grad()
    def end_task(self) -> None:
        self.penalty = best_penalty(*self.hidden_and_targets(self.random.permutation(self.task.images)))
        weight, images = self.network.head.weight, np.flatnonzero(self.data.labels < self.task.seen)
        if len(images) < weight.shape[1]:
            solution = ridge_by_kernel(*self.hidden_and_targets(images), self.penalty)
        else:
            solution = self.sums_so_far().ridge(self.penalty)
        weight[: self.task.seen] = self.settings.logit_scale * solution.T[: self.task.seen].float()

    def sums_so_far(self) -> RidgeSums:
        """Too large for every checkpoint, so a resumed run adds the earlier tasks again, in the same order."""
        added, sums = self.data.memo.pop("ridge", (0, None))
        if sums is None or added > self.task.number:
            added, sums = 0, RidgeSums()
        for images in (self.data.task(number).images for number in range(added, self.task.number + 1)):
            for part in np.split(images, range(_ROWS_AT_ONCE, len(images), _ROWS_AT_ONCE)):
                sums.add(*self.hidden_and_targets(part))
        self.data.memo["ridge"] = self.task.number + 1, sums
        return sums

    def hidden_and_targets(self, images: Integers) -> tuple[Tensor, Tensor]:
        features = self.features_of(images)
        hidden = self.network.head.projected(features) if self.settings.projection else features
        return precise(hidden), precise(F.one_hot(self.labels_of(images), len(self.data.task_of_class)))

    def watched(self) -> dict[str, float]:
        return {"log10 of the ridge penalty": math.log10(self.penalty)}
