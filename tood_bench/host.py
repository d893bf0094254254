"""The cores and memory that this process may use."""

import os
from contextlib import suppress
from pathlib import Path


def usable_cores() -> int:
    return os.process_cpu_count() or 1


def usable_memory() -> int:
    """In bytes. A container or a Slurm job has less than its machine."""
    import psutil

    limits = [psutil.virtual_memory().total, int(os.environ.get("SLURM_MEM_PER_NODE", 0)) << 20]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(filter(None, limits))
