"""The names of the calibrators and detectors."""

from typing import Any

from tood_bench.calibrators.base import Calibrator
from tood_bench.registry import Builtin, Registry

PAPER_CALIBRATORS = ("energy", "mean_shift", "robust_anchor")

CALIBRATORS = Registry(
    kind="calibrator",
    base="tood_bench.calibrators:Calibrator",
    builtins={
        "energy": Builtin("tood_bench.calibrators.tood:Energy"),
        "mean_shift": Builtin("tood_bench.calibrators.tood:MeanShift"),
        "robust_anchor": Builtin("tood_bench.calibrators.tood:RobustAnchor"),
        "task_max": Builtin("tood_bench.calibrators.tood:TaskMax"),
        "z_norm": Builtin("tood_bench.calibrators.tood:ZNorm"),
        "task_temperature": Builtin("tood_bench.calibrators.tood:TaskTemperature"),
    },
    aliases={"ebo": "energy"},
)


def calibrator(name: str, **settings: Any) -> Calibrator:
    """An unfitted calibrator, by the name and settings that a suite would give it."""
    method = CALIBRATORS.find(name)
    return method.load()(**settings, **method.preset)
