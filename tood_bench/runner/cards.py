"""How many runs the cards can carry, and NVIDIA's service that lets them overlap."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch

from tood_bench.host import usable_cores, usable_memory

MOST_RUNS_A_CARD = 8
CONTEXT_BYTES = 3 * 2**29
"""Of a card's memory, for CUDA and its libraries in each process."""
HOST_BYTES_A_RUN = 4 * 2**30
SERVICE = "nvidia-cuda-mps-control"
_PIPES = "CUDA_MPS_PIPE_DIRECTORY"
_USUAL_PIPES = Path("/tmp/nvidia-mps/control")


def slots(devices: Sequence[str], jobs: int | None, run_bytes: int, runs: int) -> list[str]:
    """The device of each process. Threads change a CPU's sums, so by default it takes one run at a time."""
    if jobs is not None:
        return [devices[slot % len(devices)] for slot in range(min(jobs, runs))]
    room = [_runs_that_fit(device, run_bytes) for device in devices]
    in_turn = [device for turn in range(max(room)) for device, fit in zip(devices, room, strict=True) if turn < fit]
    by_host = min(usable_cores(), usable_memory() // HOST_BYTES_A_RUN)
    return in_turn[: min(runs, max(len(devices), by_host))]


def _runs_that_fit(device: str, run_bytes: int) -> int:
    if not device.startswith("cuda"):
        return 1
    try:
        free, _ = torch.cuda.mem_get_info(torch.device(device).index or 0)
    except RuntimeError:  # Its worker will say what is wrong with the card.
        return 1
    return max(1, min(int(0.8 * free) // (CONTEXT_BYTES + run_bytes), MOST_RUNS_A_CARD))


@contextmanager
def overlapping(devices: Sequence[str]) -> Iterator[dict[str, str] | None]:
    """Processes only take turns on a card, unless the Multi-Process Service runs.

    Yields the workers' environment under a service of our own, an empty one if there is no need for that, and None if
    it is needed and cannot be had.
    """
    cards = [device for device in devices if device.startswith("cuda")]
    if len(set(cards)) == len(cards) or _PIPES in os.environ or _USUAL_PIPES.exists():
        yield {}
        return
    if (control := shutil.which(SERVICE)) is None:
        yield None
        return
    with tempfile.TemporaryDirectory() as folder:
        own = {_PIPES: folder, "CUDA_MPS_LOG_DIRECTORY": folder, "CUDA_VISIBLE_DEVICES": _visible_cards()}
        probe = [sys.executable, "-c", f"import torch; torch.ones(1, device={cards[0]!r}).item()"]
        try:
            yield own if _succeeds([control, "-d"], own) and _succeeds(probe, own) else None
        finally:
            _succeeds([control], own, "quit\n")


def _visible_cards() -> str:
    """By their UUIDs, since the service renumbers the cards that it sees."""
    return ",".join(f"GPU-{torch.cuda.get_device_properties(card).uuid}" for card in range(torch.cuda.device_count()))


def _succeeds(command: list[str], environment: dict[str, str], order: str = "") -> bool:
    quiet = subprocess.DEVNULL
    try:
        done = subprocess.run(
            command,
            input=order,
            text=True,
            env=os.environ | environment,
            stdout=quiet,
            stderr=quiet,
            timeout=90,
            check=False,
        )
    except OSError, subprocess.TimeoutExpired:
        return False
    return done.returncode == 0
