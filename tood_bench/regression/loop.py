"""The one training loop, and the choice of how long to run it."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from tood_bench.errors import UserError
from tood_bench.outputs import Floats
from tood_bench.regression.base import Regressor, Setup
from tood_bench.regression.splits import Prediction, Rows
from tood_bench.seeds import random_stream

EPOCHS_BETWEEN_CHECKS = 5
PATIENCE = 1 / 3
"""The trial ends once this share of the epochs has brought no better validation loss."""
ROWS_AT_ONCE = 2048
DIVERGED = "The network's outputs went to NaN or infinity. Lower training.lr, or look for extreme values in the data."


def train(kind: type[Regressor], setup: Setup, rows: Rows, on_epoch: Callable[[], None]) -> tuple[Regressor, int]:
    """The trained method, and its number of epochs. It is given the training rows and no others."""
    epochs = _best_epochs(kind(setup), rows, on_epoch) if setup.training.validation else setup.training.epochs
    method = kind(setup)
    for _ in _steps(method, rows, epochs):
        on_epoch()
    return method, epochs


@torch.no_grad()
def predict(method: Regressor, x: Floats) -> Prediction:
    batches = _tensor(x, method.setup.device).split(ROWS_AT_ONCE)
    outputs = torch.cat([method.outputs(batch).cpu() for batch in batches], dim=1).double().numpy()
    if not np.isfinite(outputs).all():
        raise UserError(DIVERGED)
    return method.summarise(outputs)


def warm_up(device: torch.device) -> None:
    """The first optimizer of a process imports much of torch, which must not count as one method's training time."""
    weight = torch.zeros(1, device=device, requires_grad=True)
    weight.sum().backward()
    torch.optim.Adam([weight], fused=True).step()


def _best_epochs(trial: Regressor, rows: Rows, on_epoch: Callable[[], None]) -> int:
    """No one length suits all data: a smooth curve takes hundreds of steps, and a noisy table overfits in twenty."""
    setup = trial.setup
    order = random_stream(setup.seed, "validation").permutation(len(rows))
    held_back, kept = map(rows.take, np.split(order, [max(1, round(setup.training.validation * len(rows)))]))
    x, y = _tensor(held_back.x, setup.device), _tensor(held_back.y, setup.device)
    best, lowest = 0, math.inf
    for done in _steps(trial, kept, setup.training.epochs):
        on_epoch()
        if done % EPOCHS_BETWEEN_CHECKS and done < setup.training.epochs:
            continue
        with torch.no_grad():
            loss = float(trial.validation_loss(x, y))
        if not math.isfinite(loss):
            raise UserError(DIVERGED)
        if loss < lowest:
            best, lowest = done, loss
        elif done - best >= setup.training.epochs * PATIENCE:
            break
    return best


def _steps(method: Regressor, rows: Rows, epochs: int) -> Iterator[int]:
    x, y = _tensor(rows.x, method.setup.device), _tensor(rows.y, method.setup.device)
    optimizer = torch.optim.Adam(method.parameters, method.lr, fused=True)
    observe = torch.no_grad()(method.observe)
    observe(0, epochs)
    for done in range(1, epochs + 1):
        optimizer.zero_grad()
        method.loss(x, y).backward()
        optimizer.step()
        observe(done, epochs)
        yield done


def _tensor(values: Floats, device: torch.device) -> Tensor:
    return torch.tensor(values, dtype=torch.float32, device=device)
