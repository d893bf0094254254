"""BiC's second stage: a scale and an offset for the newest task's logits, fitted on withheld images."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

SCALES = (0.01, 100.0)
OFFSETS = (-100.0, 100.0)


class Withheld(NamedTuple):
    labels: Tensor
    old: int
    """The number of classes before the newest task."""
    class_weights: Tensor | None = None


def corrected_loss(pair: Tensor, logits: Tensor, withheld: Withheld) -> Tensor:
    labels, old, weights = withheld
    return F.cross_entropy(torch.cat([logits[:, :old], pair[0] * logits[:, old:] + pair[1]], dim=1), labels, weights)


def best_correction(logits: Tensor, withheld: Withheld) -> tuple[float, float]:
    """The optimum. It is bounded, since a set that is classified perfectly has none."""
    from scipy.optimize import minimize

    def loss(pair: list[float]) -> float:
        return float(corrected_loss(torch.tensor(pair), logits, withheld))

    scale, offset = minimize(loss, [1.0, 0.0], method="L-BFGS-B", bounds=[SCALES, OFFSETS]).x
    return float(scale), float(offset)


def correction_by_sgd(epochs: Iterable[Tensor], withheld: Withheld, batch_size: int) -> tuple[float, float]:
    """The released fit. Its steps can overshoot, so the last pair that is sound is the one kept."""
    identity = torch.tensor([1.0, 0.0], dtype=torch.float64)
    pair = identity.clone().requires_grad_()
    optimizer = torch.optim.SGD([pair], lr=0.1, momentum=0.9)
    sound = (1.0, 0.0)
    for logits in islice(epochs, 20):
        uncorrected = corrected_loss(identity, logits, withheld)
        for rows in torch.randperm(len(logits)).split(batch_size):
            optimizer.zero_grad()
            batch = withheld._replace(labels=withheld.labels[rows])
            (corrected_loss(pair, logits[rows], batch) + 0.05 * pair[1] ** 2).backward()
            optimizer.step()
        if pair[0] >= SCALES[0] and corrected_loss(pair.detach(), logits, withheld) <= uncorrected:
            sound = tuple(pair.tolist())
    return sound
