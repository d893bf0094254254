"""Gives runs to devices, processes and Slurm."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tood_bench.runner.opening import load_checkpoint

__all__ = ["load_checkpoint"]


def __getattr__(name: str) -> Any:
    # Imported on use, since planning and `--dry-run` must not wait for torch.
    if name == "load_checkpoint":
        from tood_bench.runner.opening import load_checkpoint

        return load_checkpoint
    raise AttributeError(name)
