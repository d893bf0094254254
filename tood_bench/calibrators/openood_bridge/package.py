"""Reaching into the optional `openood` package, which assumes a GPU and prints as it works."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

from tood_bench.errors import UserError

if TYPE_CHECKING:
    import torch


def openood_module(name: str = "") -> Any:
    try:
        with redirect_stdout(sys.stderr):
            return importlib.import_module(f"openood.{name}" if name else "openood")
    except Exception as error:  # Beside NumPy 2 it fails with an AttributeError.
        raise UserError(
            f"This needs the openood package, which cannot be imported: {type(error).__name__}: {error}\n"
            "Install it from https://github.com/Jingkang50/OpenOOD, with numpy<2, libmr, statsmodels and foolbox."
        ) from error


@contextmanager
def openood_on(device: torch.device | str) -> Iterator[None]:
    """Inside it, what OpenOOD puts on `cuda` goes to this device, which may be the CPU."""
    from torch import Tensor
    from torch.overrides import TorchFunctionMode

    def moved(argument: Any) -> Any:
        return device if isinstance(argument, str) and argument == "cuda" else argument

    class OnDevice(TorchFunctionMode):
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            if function is Tensor.cuda:
                return args[0].to(device)
            return function(*map(moved, args), **{key: moved(value) for key, value in (kwargs or {}).items()})

    with OnDevice():
        yield


@contextmanager
def running_postprocessor(name: str, device: torch.device) -> Iterator[None]:
    """On the model's device, with its prints on standard error and its faults as messages."""
    try:
        with openood_on(device), redirect_stdout(sys.stderr):
            yield
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"OpenOOD's {name} failed on this model: {type(error).__name__}: {error}") from error
