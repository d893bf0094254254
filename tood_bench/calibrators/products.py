"""The matrix products that detectors spend their time on: in float64, by NumPy or on a CUDA card."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

import numpy as np

from tood_bench.calibrators.numerics import squared_lengths
from tood_bench.calibrators.tensors import array, tensor
from tood_bench.outputs import Floats

if TYPE_CHECKING:
    import torch

_card: ContextVar[str | None] = ContextVar("card", default=None)


@contextmanager
def computing_on(device: str | torch.device) -> Iterator[None]:
    """Within it, detectors multiply on this device if it is a CUDA card. Others, such as MPS, may lack float64."""
    token = _card.set(str(device) if str(device).startswith("cuda") else None)
    try:
        yield
    finally:
        _card.reset(token)


class AffineMap:
    """rows @ weight.T + bias. The weight goes to a card once, however many batches follow."""

    def __init__(self, weight: Floats, bias: Floats | None = None) -> None:
        self.weight, self.bias = weight, np.zeros(len(weight)) if bias is None else bias
        self._uploaded: dict[str, tuple[torch.Tensor, torch.Tensor]] = {}

    def __call__(self, rows: Floats) -> Floats:
        if card := _card.get():
            return array(self._on_card(rows, card))
        mapped = rows @ self.weight.T
        mapped += self.bias
        return mapped

    def largest(self, rows: Floats, k: int) -> Floats:
        """The k largest results of each row, in no order."""
        if card := _card.get():
            return array(self._on_card(rows, card).topk(k, sorted=False).values)
        mapped = self(rows)
        mapped.partition(-k)
        return mapped[:, -k:]

    def _on_card(self, rows: Floats, card: str) -> torch.Tensor:
        if card not in self._uploaded:
            self._uploaded[card] = tensor(self.weight).to(card), tensor(self.bias).to(card)
        weight, bias = self._uploaded[card]
        return bias.addmm(tensor(rows).to(card), weight.T)


class Points:
    """Squared distances to fixed points. Centre the points and the rows first, or a large offset costs precision."""

    def __init__(self, points: Floats) -> None:
        self._nearness = AffineMap(2 * points, -squared_lengths(points))

    def to_each(self, rows: Floats) -> Floats:
        return squared_lengths(rows)[:, None] - self._nearness(rows)

    def to_kth_nearest(self, rows: Floats, k: int) -> Floats:
        return np.maximum(squared_lengths(rows) - self._nearness.largest(rows, k).min(axis=1), 0)


def second_moments(rows: Floats) -> Floats:
    """The covariance of rows that are centred already."""
    return AffineMap(rows.T)(rows.T) / len(rows)
