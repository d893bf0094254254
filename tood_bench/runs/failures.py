"""What a failed run records."""

import re
import traceback

import torch

from tood_bench.errors import UserError
from tood_bench.runs.folder import RunFolder

OUT_OF_MEMORY = "It ran out of memory. Use fewer --jobs or a larger machine; it resumes from its last checkpoint."
_OF_THE_DEVICE = re.compile(
    r"CUDA (driver )?error|CUDNN_STATUS_|CUBLAS_STATUS_|cuDNN error|NVML_|ECC error", re.IGNORECASE
)


class DeviceError(Exception):
    """CUDA has failed, and stays unusable in this process."""

    @property
    def is_the_runs_own(self) -> bool:
        """A kernel's assertion, as on a label out of range, would fail on any card."""
        return "device-side assert" in str(self)


def explain(error: Exception, folder: RunFolder) -> str:
    """Raises `DeviceError` for one, since that is no result of the run."""
    if isinstance(error, DeviceError):
        raise error
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error):
        return OUT_OF_MEMORY
    if isinstance(error, RuntimeError) and _OF_THE_DEVICE.search(str(error)):
        raise DeviceError(str(error).partition("\n")[0][:200]) from error
    folder.traceback.parent.mkdir(parents=True, exist_ok=True)
    with folder.traceback.open("a", encoding="utf-8") as file:
        traceback.print_exception(error, file=file)
    where = folder.traceback.relative_to(folder.results)
    return f"{type(error).__name__}: {str(error)[:300]} (the traceback is in {where} of the results folder)"
