"""A step whose backbones go through `torch.compile`, which fuses batch norms, activations and sums."""

from functools import partial

import torch
from torch import Tensor

from tood_bench.learners.base import Learner, Stage
from tood_bench.learners.step import Inputs, Update

MOST_COMPILATIONS = 64
"""Of one backbone in one process. Each batch size of each run needs one, and so does its teacher."""


class CompiledUpdate(Update):
    """An epoch's short last batch is too rare to repay a compilation, and nothing outside the step is compiled."""

    def __init__(self, learner: Learner, stage: Stage) -> None:
        super().__init__(learner, stage)
        backbones = [each.backbone for each in (learner.network, learner.teacher) if each is not None]
        self.forwards = {each: partial(torch.compile(type(each).forward, dynamic=False), each) for each in backbones}

    def __call__(self, inputs: Inputs) -> Tensor:
        if len(inputs["fresh"]) != self.settings.batch_size:
            return super().__call__(inputs)
        try:
            for backbone, forward in self.forwards.items():
                backbone.forward = forward
            with torch._dynamo.config.patch(recompile_limit=MOST_COMPILATIONS):
                return super().__call__(inputs)
        finally:
            for backbone in self.forwards:
                del backbone.forward
