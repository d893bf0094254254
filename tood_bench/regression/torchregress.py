"""The methods as `protocol: original` runs them, to check them against torchregress's stored results."""

from typing import Any

import torch
from torch import Tensor

from tood_bench.regression.base import Regressor
from tood_bench.regression.bayesian import BayesianNetwork
from tood_bench.regression.dropout import McDropout
from tood_bench.regression.ensembles import DeepEnsemble, HeteroscedasticEnsemble
from tood_bench.regression.swag import Swag

SEED_OFFSETS = {DeepEnsemble: 10, HeteroscedasticEnsemble: 100, McDropout: 500, Swag: 700, BayesianNetwork: 800}
"""Member i is seeded with the run's seed plus this plus i, so neighbouring seeds share members."""


def imitating(kind: type[Regressor]) -> type[Regressor]:
    offset = next((SEED_OFFSETS[base] for base in kind.__mro__ if base in SEED_OFFSETS), 0)
    changes: dict[str, Any] = {"member_seed": lambda self, member: self.setup.seed + offset + member}
    if kind.outputs is McDropout.outputs:
        changes["outputs"] = _masking_each_row
    return type(kind.__name__, (kind,), changes)


def _masking_each_row(method: McDropout, x: Tensor) -> Tensor:
    return torch.cat([method.with_masks_for_each_row(x) for _ in range(method.settings.draws)])
