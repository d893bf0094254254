"""The names of the calibrators and detectors."""

from typing import Any

from tood_bench.calibrators.base import Calibrator
from tood_bench.registry import Builtin, Registry

PAPER_CALIBRATORS = ("energy", "mean_shift", "robust_anchor")
OWN_CALIBRATOR = "neighbour_anchor"

CALIBRATORS = Registry(
    kind="calibrator",
    base="tood_bench.calibrators:Calibrator",
    builtins={
        "energy": Builtin("tood_bench.calibrators.tood:Energy"),
        "mean_shift": Builtin("tood_bench.calibrators.tood:MeanShift"),
        "robust_anchor": Builtin("tood_bench.calibrators.tood:RobustAnchor"),
        "neighbour_anchor": Builtin("tood_bench.calibrators.neighbour_anchor:NeighbourAnchor"),
        "task_max": Builtin("tood_bench.calibrators.tood:TaskMax"),
        "z_norm": Builtin("tood_bench.calibrators.tood:ZNorm"),
        "task_temperature": Builtin("tood_bench.calibrators.tood:TaskTemperature"),
        "msp": Builtin("tood_bench.calibrators.confidence:MaxSoftmax"),
        "mls": Builtin("tood_bench.calibrators.confidence:MaxLogit"),
        "gen": Builtin("tood_bench.calibrators.confidence:GeneralisedEntropy"),
        "temp_scaling": Builtin("tood_bench.calibrators.confidence:TemperatureScaling"),
        "klm": Builtin("tood_bench.calibrators.confidence:KlMatching"),
        "odin": Builtin("tood_bench.calibrators.confidence:Odin"),
        "react": Builtin("tood_bench.calibrators.shaping:ReAct"),
        "ash": Builtin("tood_bench.calibrators.shaping:Ash"),
        "scale": Builtin("tood_bench.calibrators.shaping:Scale"),
        "dice": Builtin("tood_bench.calibrators.shaping:Dice"),
        "knn": Builtin("tood_bench.calibrators.neighbours:Knn"),
        "nnguide": Builtin("tood_bench.calibrators.neighbours:NnGuide"),
        "kde": Builtin("tood_bench.calibrators.neighbours:KernelDensity"),
        "mds": Builtin("tood_bench.calibrators.covariance:Mahalanobis"),
        "rmds": Builtin("tood_bench.calibrators.covariance:RelativeMahalanobis"),
        "vim": Builtin("tood_bench.calibrators.covariance:Vim"),
        "she": Builtin("tood_bench.calibrators.predicted_class:She"),
        "fdbd": Builtin("tood_bench.calibrators.predicted_class:Fdbd"),
    },
    families={
        "openood": (Builtin("tood_bench.calibrators.openood_bridge.calibrator:OpenOodCalibrator"), "postprocessor"),
    },
    aliases={"ebo": "energy"},
)


def calibrator(name: str, **settings: Any) -> Calibrator:
    """An unfitted calibrator, by the name and settings that a suite would give it."""
    method = CALIBRATORS.find(name)
    return method.load()(**settings, **method.preset)
