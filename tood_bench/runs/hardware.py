"""Which device and precision a run gets, and the record of what it ran on."""

import ctypes
import os
import platform
import shutil
import subprocess
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import torch

from tood_bench import __version__
from tood_bench.errors import UserError


def choose_device(name: str) -> torch.device:
    if name.lower().startswith("cuda") or name.lower() == "auto":
        _refuse_broken_cuda()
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


def _refuse_broken_cuda() -> None:
    """On the CPU, a run that was meant for a card would take days, and hold that card all the while."""
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        if torch.cuda.is_available() or not _has_card():
            return
    if torch.version.cuda is None:
        cause, remedy = f"torch {torch.__version__} was built without it", "Install a CUDA build of torch"
    else:
        cause = str(warned[0].message).partition("\n")[0][:250] if warned else _why_cuda_fails()
        remedy = f"Update the driver for CUDA {torch.version.cuda}, or install a torch for the CUDA in nvidia-smi"
    raise UserError(f"There is an NVIDIA card, but CUDA cannot start: {cause}\n{remedy}. Or pass --device cpu.")


def _has_card() -> bool:
    if os.environ.get("CUDA_VISIBLE_DEVICES", "all") in ("", "-1", "NoDevFiles"):
        return False
    if "SLURM_JOB_ID" in os.environ:  # A job sees its node's cards even if it was given none.
        return any(os.environ.get(name, "") for name in ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS"))
    if torch.cuda.device_count() or any(Path("/dev").glob("nvidia[0-9]*")):
        return True
    tool = shutil.which("nvidia-smi")
    listed = subprocess.run([tool, "-L"], capture_output=True, text=True, check=False).stdout if tool else ""
    return "GPU " in listed or "mismatch" in listed


def _why_cuda_fails() -> str:
    try:
        torch.cuda.init()
    except (RuntimeError, AssertionError) as error:
        return str(error).partition("\n")[0][:250]
    return "torch gives no reason"


@contextmanager
def computing(device: torch.device, precision: str) -> Iterator[None]:
    """Torch's default would let float32 convolutions on a card keep only ten bits of their inputs."""
    if device.type != "cuda":
        yield
        return
    with (
        torch.cuda.device(device),
        torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=precision == "tf32"),
    ):
        yield


def choose_precision(written: str, device: torch.device) -> str:
    """`auto` is bfloat16 only where the hardware has instructions for it. Emulated, it is slower than float32."""
    if written == "tf32" and device.type != "cuda":
        raise UserError("precision: tf32 needs a CUDA card.")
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
