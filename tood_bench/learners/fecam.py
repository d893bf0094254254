import torch
import torch.nn.functional as F
from torch import Tensor

from tood_bench.learners.base import Task
from tood_bench.learners.closed_form import ClosedForm, precise
from tood_bench.learners.gaussians import ClassGaussians
from tood_bench.learners.pretrained_settings import FecamSettings


class FeCam(ClosedForm):
    """Goswami et al. 2023: the least Mahalanobis distance, under each class's own shrunk correlation matrix."""

    Settings = FecamSettings

    def setup(self) -> None:
        self.gaussians = ClassGaussians(self.network.backbone.width)

    def build(self, task: Task) -> None:
        self.gaussians.grow(task.seen)

    def end_task(self) -> None:
        for label, features in enumerate(self.features_by_class(), self.task.old):
            units = F.normalize(precise(features))
            covariance = units.T.cov()
            variances = covariance.diagonal()
            variances += (self.settings.shrinkage * variances.mean()).clamp(min=1e-30)  # Its images may all be alike.
            self.gaussians.put(label, units.mean(dim=0), covariance / variances.outer(variances).sqrt())

    def scored_logits(self, features: Tensor) -> Tensor:
        units, distances = F.normalize(features), []
        for label, mean in enumerate(self.gaussians.means):
            whitened = torch.linalg.solve_triangular(self.gaussians.factor(label), (units - mean).T, upper=False)
            distances.append(whitened.square().sum(dim=0))
        return -self.settings.logit_scale * torch.stack(distances, dim=1)
