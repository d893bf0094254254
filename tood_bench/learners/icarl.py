import torch
import torch.nn.functional as F
from torch import Tensor

from tood_bench.data.augment import draw_crops
from tood_bench.learners.base import Batch, Step
from tood_bench.learners.bounds import Replay
from tood_bench.learners.exemplars import renewed_exemplars
from tood_bench.learners.settings import IcarlSettings
from tood_bench.outputs import Integers


class ICaRL(Replay):
    """Rebuffi et al. 2017: distil through sigmoids, keep exemplars by herding, and predict by their nearest mean."""

    Settings = IcarlSettings  # type: ignore[assignment]
    is_capturable = True
    distils = True

    def plan(self, images: Integers) -> Step:
        format = self.data.source.format
        if self.settings.grey_border and format.augmentation == "crop_flip":
            return Step(images, {"crops": draw_crops(len(images), format.size, self.random)}, is_augmented=False)
        return Step(images)

    def loss(self, batch: Batch) -> Tensor:
        images = batch.images
        if "crops" in batch.notes:
            images = self.data.source.crop_again(images, batch.notes["crops"], is_grey=batch.labels < self.task.old)
        logits = self.network(images)
        targets = torch.zeros_like(logits).scatter_(1, batch.labels[:, None], 1.0)
        if self.teacher is not None:
            targets[:, : self.task.old] = self.teacher(images).sigmoid()
        return F.binary_cross_entropy_with_logits(logits, targets)

    def end_task(self) -> None:
        self.exemplars = renewed_exemplars(self, "herding", self.settings.herding_steps)
        views = [F.normalize(self.features_of(self.exemplars, mirrored=mirrored)) for mirrored in (False, True)]
        both, labels = (views[0] + views[1]).cpu(), self.data.labels[self.exemplars]
        sums = torch.stack([both[torch.from_numpy(labels == label)].sum(dim=0) for label in range(self.task.seen)])
        self.class_means = F.normalize(sums).to(self.device)

    def class_scores(self, features: Tensor) -> Tensor:
        """Minus the squared distance to each class mean."""
        return 2 * F.linear(F.normalize(features), self.class_means) - 2
