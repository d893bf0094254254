"""For models that other code trains.

choice      picks a suite's `sets` of images for one seed, and `data` offers them as torch datasets
recorder    writes a step after each task, through `forward` and `head`, with a `manifest` of their `conditions`
avalanche   calls the recorder from an Avalanche strategy
scoring     scores a folder, and `placement` finds its table in a suite
"""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tood_bench.recording.data import SuiteData
    from tood_bench.recording.recorder import Recorder
    from tood_bench.recording.scoring import score

__all__ = ["Recorder", "SuiteData", "score"]

_MODULES = {"Recorder": "recorder", "SuiteData": "data", "score": "scoring"}


def __getattr__(name: str) -> Any:
    # Imported on use, since scoring bare files must not wait for torch.
    if name not in _MODULES:
        raise AttributeError(name)
    return resolve_name(f"{__name__}.{_MODULES[name]}:{name}")
