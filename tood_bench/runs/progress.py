"""The record of how far a training has come, and on what."""

from dataclasses import replace
from datetime import UTC, datetime

import torch

from tood_bench.records import Progress
from tood_bench.runs import hardware
from tood_bench.runs.pending import PendingRun


def first_progress(pending: PendingRun, written_precision: str, device: torch.device) -> Progress:
    known = pending.known
    precision = known.precision if known else hardware.choose_precision(written_precision, device)
    return Progress(pending.planned.run.id, 0, hardware.describe_device(device), precision, hardware.versions(), now())


def continued_on(progress: Progress, device: torch.device) -> Progress:
    """A run that resumes on other hardware or software keeps the record of the earlier."""
    here = replace(progress, device=hardware.describe_device(device), versions=hardware.versions())
    return progress if here == progress else replace(here, earlier=progress.machines)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
