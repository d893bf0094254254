"""What a failed run records."""

import traceback

import torch

from tood_bench.errors import UserError
from tood_bench.runs.folder import RunFolder

OUT_OF_MEMORY = "It ran out of memory. Use fewer --jobs or a larger machine; it resumes from its last checkpoint."


def explain(error: Exception, folder: RunFolder) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error):
        return OUT_OF_MEMORY
    folder.traceback.parent.mkdir(parents=True, exist_ok=True)
    with folder.traceback.open("a", encoding="utf-8") as file:
        traceback.print_exception(error, file=file)
    where = folder.traceback.relative_to(folder.results)
    return f"{type(error).__name__}: {str(error)[:300]} (the traceback is in {where} of the results folder)"
