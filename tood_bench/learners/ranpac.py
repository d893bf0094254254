import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tood_bench.learners.base import Batch, Stage
from tood_bench.learners.closed_form import ClosedForm, precise
from tood_bench.learners.pretrained_settings import RanpacSettings
from tood_bench.networks.heads import CosineHead, RandomFeatureHead
from tood_bench.networks.network import Backbone
from tood_bench.networks.tuned_vit import AdaptedVit

PENALTIES = [10.0**power for power in range(-8, 9)]
_ROWS_AT_ONCE = 4096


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
        # The paper adds each task to G and Q. Summing them anew from the cached features gives the same, and keeps
        # G's 100 million numbers out of every checkpoint.
        images = np.flatnonzero(self.data.labels < self.task.seen)
        features, targets = self.features_of(images), precise(F.one_hot(self.labels_of(images), self.task.seen))
        own = self.random.permutation(np.searchsorted(images, self.task.images))
        self.penalty = best_penalty(self.hidden(features[own]), targets[own])
        weights = ridge(self.hidden, features, targets, self.penalty)
        self.network.head.weight[: self.task.seen] = self.settings.logit_scale * weights.T.float()

    def hidden(self, features: Tensor) -> Tensor:
        return precise(self.network.head.projected(features) if self.settings.projection else features)

    def watched(self) -> dict[str, float]:
        return {"log10 of the ridge penalty": math.log10(self.penalty)}


def ridge(hidden: Callable[[Tensor], Tensor], features: Tensor, targets: Tensor, penalty: float) -> Tensor:
    """(HᵀH + penalty I)⁻¹ HᵀY."""
    width = hidden(features[:1]).shape[1]
    if len(features) < width:  # HᵀH is singular, and this equal form is smaller.
        rows = hidden(features)
        return rows.T @ _solved(rows @ rows.T, targets, penalty)
    gram, sums = targets.new_zeros(width, width), targets.new_zeros(width, targets.shape[1])
    for rows, wanted in zip(map(hidden, features.split(_ROWS_AT_ONCE)), targets.split(_ROWS_AT_ONCE), strict=True):
        gram.addmm_(rows.T, rows)
        sums.addmm_(rows.T, wanted)
    return _solved(gram, sums, penalty)


def best_penalty(hidden: Tensor, targets: Tensor) -> float:
    """The one with the least squared error on the last fifth, when fitted on the rest."""
    cut = int(0.8 * len(hidden))
    left, values, right = torch.linalg.svd(hidden[:cut], full_matrices=False)
    held_out, fitted = hidden[cut:] @ right.T, left.T @ targets[:cut]
    return min(
        PENALTIES, key=lambda each: float(F.mse_loss(held_out * values / (values**2 + each) @ fitted, targets[cut:]))
    )


def _solved(gram: Tensor, right: Tensor, penalty: float) -> Tensor:
    gram.diagonal().add_(penalty)
    return torch.linalg.solve(gram, right)
