"""A benchmark suite for out-of-distribution detection in continual learners."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "run": "api",
    "build_report": "api",
    "load_results": "report",
    "load_cells": "report",
    "score": "recording",
    "Recorder": "recording",
    "image_scores": "deploy.inspection",
    "failures_page": "deploy.failures",
    "package": "deploy.packaging",
    "Model": "deploy.model",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    # Imported on use, so that `import tood_bench` waits for neither torch nor pandas.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
