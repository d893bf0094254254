"""Builds the kernels, and describes a layer to them."""

import ctypes
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tood_bench.errors import UserError

# Scheduling before registers are allocated makes the transforms faster. g++ leaves it off on x86.
_FLAGS = "-std=c++17 -O2 -march=native -ffp-contract=fast -fschedule-insns -fsched-pressure -fopenmp -shared -fPIC"
_POINTERS = (
    "previous",  # The layer whose output this one normalises, rectifies and convolves.
    "shortcut",  # The layer whose input is added before that ReLU.
    "weights",  # outputs × 3 × 3 × inputs.
    "norm_weight",  # With it, the forward pass fills `statistics` from the batch, and moves the running ones.
    "norm_bias",
    "running_mean",
    "running_variance",
    "input",  # Without it, the backward pass computes the input again.
    "output",  # The convolution's, before batch norm.
    "statistics",  # Rows of the batch norm's scale, shift, mean and variance.
    "gradient",  # At the batch norm's output. The next layer's backward pass fills it, and `norm_gradient`.
    "shortcut_gradient",  # At the end of the block that this layer starts.
    "weight_gradient",  # The backward pass adds to it.
    "norm_gradient",  # Rows for the batch norm's weight and bias.
)


class Layer(ctypes.Structure):
    """It mirrors layer.h. Maps are images × side × side × channels."""

    _fields_ = (
        *((name, ctypes.c_int) for name in ("images", "side", "inputs", "outputs", "stride", "threads")),
        ("eps", ctypes.c_double),
        ("momentum", ctypes.c_double),
        *((name, ctypes.c_void_p) for name in _POINTERS),
    )

    def point(self, **tensors: Tensor) -> None:
        """The caller keeps the tensors alive."""
        for name, tensor in tensors.items():
            if not (tensor.is_cpu and tensor.is_contiguous() and tensor.dtype == torch.float32):
                raise ValueError(f"The kernels need {name} contiguous, in float32 and on the CPU.")
            setattr(self, name, tensor.data_ptr())

    def run(self, *, is_backward: bool) -> None:
        self.threads = torch.get_num_threads()
        if not _built()(ctypes.byref(self), is_backward):
            raise ValueError(
                f"ResNet-32 has no layer from {self.inputs} to {self.outputs} channels at {self.side} pixels."
            )


@cache
def _built() -> Any:
    """A build takes seconds, so each process makes its own, and none can be stale or for another CPU."""
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder) / "passes.so"
        command = [
            os.environ.get("CXX", "g++"),
            *_FLAGS.split(),
            str(Path(__file__).with_name("passes.cpp")),
            "-o",
            str(built),
        ]
        try:
            subprocess.run(command, check=True, capture_output=True, text=True)
        except (OSError, subprocess.CalledProcessError) as error:
            cause = getattr(error, "stderr", error)
            raise UserError(
                f"TOOD_BENCH_WINOGRAD needs g++ with OpenMP. Building its kernels failed: {cause}"
            ) from None
        run_layer = ctypes.CDLL(str(built)).run_layer
    run_layer.argtypes, run_layer.restype = (ctypes.c_void_p, ctypes.c_bool), ctypes.c_bool
    return run_layer
