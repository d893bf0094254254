"""What the learners share that fit a head to a frozen backbone's features."""

from collections.abc import Sequence

from torch import Tensor

from tood_bench.learners.base import Learner, Stage
from tood_bench.learners.pretrained_settings import ClosedFormSettings
from tood_bench.networks.network import Backbone


class ClosedForm(Learner):
    """It takes no steps. Fit the head in `end_task`."""

    Settings = ClosedFormSettings
    has_fixed_features = True

    def stages(self) -> Sequence[Stage]:
        return []

    def kept_backbone(self) -> Backbone:
        return self.network.backbone


def precise(values: Tensor) -> Tensor:
    """In float64, which Apple's MPS lacks."""
    return (values.cpu() if values.device.type == "mps" else values).double()
