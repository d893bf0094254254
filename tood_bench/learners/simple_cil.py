import torch

from tood_bench.learners.closed_form import ClosedForm
from tood_bench.networks.heads import CosineHead


class SimpleCil(ClosedForm):
    """Zhou et al. 2023: a class's prototype is its mean feature, and its logit the cosine to that."""

    def setup(self) -> None:
        width, classes = self.network.backbone.width, len(self.data.task_of_class)
        self.network.head = CosineHead(width, classes, self.settings.logit_scale, learns_scale=False)

    @torch.no_grad()
    def end_task(self) -> None:
        for label, features in enumerate(self.features_by_class(), self.task.old):
            self.network.head.weight[label] = features.mean(dim=0)
