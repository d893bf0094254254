"""Opt-in C++ kernels that run ResNet-32 in float32 on a CPU, with a sixth of the usual products."""

import os

import torch
from torch import Tensor


def is_chosen() -> bool:
    return os.environ.get("TOOD_BENCH_WINOGRAD") == "1"


def serves(images: Tensor) -> bool:
    is_float32 = images.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    is_cifar_batch = images.shape[1:] == (3, 32, 32) and len(images) > 0
    return is_chosen() and images.is_cpu and is_float32 and is_cifar_batch and not images.requires_grad
