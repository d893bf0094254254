"""What differs from one kind of torch device to another."""

import numpy as np
import torch
from torch import Tensor


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    # CUDA stages the copy before it returns, so it need not wait for the device.
    return torch.from_numpy(array).to(device, non_blocking=device.type == "cuda")


def memory_layout(device: torch.device) -> torch.memory_format:
    """Channels-last is faster, but on MPS some torch versions mishandle it in batch norm's and pooling's backward."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


def is_fused(device: torch.device) -> bool:
    """Whether optimisers and clipping have kernels for a list of tensors."""
    return device.type in ("cpu", "cuda")


def wait_for(device: torch.device) -> None:
    if device.type in ("cuda", "mps"):
        getattr(torch, device.type).synchronize()
