"""BiC's second stage: a scale and an offset for the newest task's logits, fitted on withheld images."""

from collections.abc import Iterable
from itertools import islice

import torch
import torch.nn.functional as F
from torch import Tensor

SCALES = (0.01, 100.0)
OFFSETS = (-100.0, 100.0)


def corrected_loss(pair: Tensor, logits: Tensor, labels: Tensor, old: int) -> Tensor:
    return F.cross_entropy(torch.cat([logits[:, :old], pair[0] * logits[:, old:] + pair[1]], dim=1), labels)


def best_correction(logits: Tensor, labels: Tensor, old: int) -> tuple[float, float]:
    """The optimum. It is bounded, since a set that is classified perfectly has none."""
    from scipy.optimize import minimize

    def loss(pair: list[float]) -> float:
        return float(corrected_loss(torch.tensor(pair), logits, labels, old))

    scale, offset = minimize(loss, [1.0, 0.0], method="L-BFGS-B", bounds=[SCALES, OFFSETS]).x
    return float(scale), float(offset)


def correction_by_sgd(epochs: Iterable[Tensor], labels: Tensor, old: int, batch_size: int) -> tuple[float, float]:
    """The released fit. Its steps can overshoot, so the last pair that is sound is the one kept."""
    identity = torch.tensor([1.0, 0.0], dtype=torch.float64)
    pair = identity.clone().requires_grad_()
    optimizer = torch.optim.SGD([pair], lr=0.1, momentum=0.9)
    sound = (1.0, 0.0)
    for logits in islice(epochs, 20):
        uncorrected = corrected_loss(identity, logits, labels, old)
        for rows in torch.randperm(len(labels)).split(batch_size):
            optimizer.zero_grad()
            (corrected_loss(pair, logits[rows], labels[rows], old) + 0.05 * pair[1] ** 2).backward()
            optimizer.step()
        if pair[0] >= SCALES[0] and corrected_loss(pair.detach(), logits, labels, old) <= uncorrected:
            sound = tuple(pair.tolist())
    return sound
