"""Which device and precision a run gets, and the record of what it ran on."""

import ctypes
import platform
from importlib.metadata import version

import torch

from tood_bench import __version__
from tood_bench.errors import UserError


def choose_device(name: str) -> torch.device:
    if name.lower() == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        device = torch.device(name.lower())
    except RuntimeError:
        raise UserError(f'"{name}" is not a device. Use auto, cpu, mps, cuda or cuda:N.') from None
    present = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if (device.index or 0) >= present.get(device.type, 0):
        raise UserError(f'There is no device "{name}" here: torch finds {present.get(device.type, 0)} of that kind.')
    return device


def choose_precision(written: str, device: torch.device) -> str:
    """`auto` is bfloat16 only where the hardware has instructions for it. Emulated, it is slower than float32."""
    if written != "auto":
        return written
    if device.type == "cuda":
        is_native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        is_native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if is_native else "float32"


def keep_freed_memory() -> None:
    """Left alone, glibc returns a step's activations to the system, and the next step faults every page in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt, trim_threshold, mmap_threshold = ctypes.CDLL(None).mallopt, -1, -3
        mallopt(trim_threshold, 512 << 20)
        mallopt(mmap_threshold, 32 << 20)


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"cuda ({torch.cuda.get_device_name(device)})"
    if device.type != "cpu":
        return device.type
    threads = torch.get_num_threads()
    return f"cpu ({platform.machine()}, {threads} thread{'s' * (threads > 1)})"


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("torch", "torchvision", "numpy", "pillow")}
    return {"tood-bench": __version__, "python": platform.python_version(), **libraries}
