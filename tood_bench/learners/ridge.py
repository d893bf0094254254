"""Ridge regression from hidden rows H to targets Y: (HᵀH + penalty I)⁻¹ HᵀY."""

import torch
import torch.nn.functional as F
from torch import Tensor

PENALTIES = [10.0**power for power in range(-8, 9)]
_BAND = 512


class RidgeSums:
    """HᵀH and HᵀY, for rows that come in parts."""

    def __init__(self) -> None:
        self.gram = self.products = torch.empty(0)

    def add(self, hidden: Tensor, targets: Tensor) -> None:
        if not len(self.gram):
            width = hidden.shape[1]
            self.gram, self.products = hidden.new_zeros(width, width), hidden.new_zeros(width, targets.shape[1])
        _add_gram(self.gram, hidden)
        self.products.addmm_(hidden.T, targets)

    def ridge(self, penalty: float) -> Tensor:
        return _solved(self.gram.clone(), self.products, penalty)


def ridge_by_kernel(hidden: Tensor, targets: Tensor, penalty: float) -> Tensor:
    """For fewer rows than columns, where HᵀH is singular, and this equal form is smaller."""
    return hidden.T @ _solved(_gram(hidden.T), targets, penalty)


def best_penalty(hidden: Tensor, targets: Tensor) -> float:
    """The one with the least squared error on the last fifth, when fitted on the rest."""
    cut = int(0.8 * len(hidden))
    known, held_out, right = hidden[:cut], hidden[cut:], targets[:cut]
    if cut < hidden.shape[1]:
        gram, held_out = _gram(known.T), held_out @ known.T
    else:
        gram, right = _gram(known), known.T @ right
    values, vectors = torch.linalg.eigh(gram)
    # Copies of an image leave directions that are rounding alone, which a small penalty would blow up.
    is_real = values > values[-1] * len(values) * torch.finfo(values.dtype).eps
    values, vectors = values[is_real], vectors[:, is_real]
    held_out, right = held_out @ vectors, vectors.T @ right
    errors = [float(F.mse_loss(held_out @ (right / (values[:, None] + each)), targets[cut:])) for each in PENALTIES]
    return PENALTIES[errors.index(min(errors))]


def _gram(rows: Tensor) -> Tensor:
    gram = rows.new_zeros(rows.shape[1], rows.shape[1])
    _add_gram(gram, rows)
    return gram


def _add_gram(gram: Tensor, rows: Tensor) -> None:
    """Half the products of rowsᵀ rows, which is symmetric. Torch has no call for that."""
    for start in range(0, len(gram), _BAND):
        end = start + _BAND
        gram[start:end, :end] += rows[:, start:end].T @ rows[:, :end]
        gram[:start, start:end] = gram[start:end, :start].T


def _solved(gram: Tensor, right: Tensor, penalty: float) -> Tensor:
    gram.diagonal().add_(penalty)
    return torch.linalg.solve(gram, right)
