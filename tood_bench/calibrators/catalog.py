"""The names of the calibrators and detectors."""

from typing import Any

from tood_bench.calibrators.base import Calibrator
from tood_bench.registry import Builtin, Registry

PAPER_CALIBRATORS = ("energy", "mean_shift", "robust_anchor")
OWN_CALIBRATORS = ("neighbour_anchor", "task_likeness")
RECOMMENDED = "task_likeness"

CALIBRATORS = Registry(
    kind="calibrator",
    base="tood_bench.calibrators:Calibrator",
    builtins={
        "energy": Builtin("tood_bench.calibrators.tood:Energy", "Energy"),
        "mean_shift": Builtin("tood_bench.calibrators.tood:MeanShift", "Mean Shift"),
        "robust_anchor": Builtin("tood_bench.calibrators.tood:RobustAnchor", "Robust Anchor"),
        "neighbour_anchor": Builtin("tood_bench.calibrators.neighbour_anchor:NeighbourAnchor", "Neighbour Anchor"),
        "task_likeness": Builtin("tood_bench.calibrators.task_likeness:TaskLikeness", "Task Likeness", version=2),
        "task_max": Builtin("tood_bench.calibrators.tood:TaskMax", "Task Max"),
        "z_norm": Builtin("tood_bench.calibrators.tood:ZNorm", "Z-Norm"),
        "task_temperature": Builtin("tood_bench.calibrators.tood:TaskTemperature", "Task Temperature"),
        "msp": Builtin("tood_bench.calibrators.confidence:MaxSoftmax", "MSP"),
        "mls": Builtin("tood_bench.calibrators.confidence:MaxLogit", "MLS"),
        "gen": Builtin("tood_bench.calibrators.confidence:GeneralisedEntropy", "GEN"),
        "temp_scaling": Builtin("tood_bench.calibrators.confidence:TemperatureScaling", "TempScale"),
        "klm": Builtin("tood_bench.calibrators.confidence:KlMatching", "KLM"),
        "odin": Builtin("tood_bench.calibrators.confidence:Odin", "ODIN"),
        "react": Builtin("tood_bench.calibrators.shaping:ReAct", "ReAct"),
        "ash": Builtin("tood_bench.calibrators.shaping:Ash", "ASH"),
        "scale": Builtin("tood_bench.calibrators.shaping:Scale", "SCALE"),
        "dice": Builtin("tood_bench.calibrators.shaping:Dice", "DICE"),
        "knn": Builtin("tood_bench.calibrators.neighbours:Knn", "KNN"),
        "nnguide": Builtin("tood_bench.calibrators.neighbours:NnGuide", "NNGuide"),
        "kde": Builtin("tood_bench.calibrators.neighbours:KernelDensity", "KDE"),
        "mds": Builtin("tood_bench.calibrators.covariance:Mahalanobis", "MDS"),
        "rmds": Builtin("tood_bench.calibrators.covariance:RelativeMahalanobis", "RMDS"),
        "mds_pp": Builtin("tood_bench.calibrators.covariance:UnitMahalanobis", "MDS++"),
        "rmds_pp": Builtin("tood_bench.calibrators.covariance:UnitRelativeMahalanobis", "RMDS++"),
        "vim": Builtin("tood_bench.calibrators.covariance:Vim", "ViM"),
        "she": Builtin("tood_bench.calibrators.predicted_class:She", "SHE"),
        "fdbd": Builtin("tood_bench.calibrators.predicted_class:Fdbd", "fDBD"),
        "nci": Builtin("tood_bench.calibrators.predicted_class:Nci", "NCI"),
        "ber": Builtin("tood_bench.calibrators.trained_head:BidirectionalEnergy", "BER"),
        "logit_norm": Builtin("tood_bench.calibrators.trained_head:LogitNorm", "LogitNorm"),
    },
    families={
        "openood": (
            Builtin("tood_bench.calibrators.openood_bridge.calibrator:OpenOodCalibrator", "OpenOOD"),
            "postprocessor",
        ),
    },
    aliases={"ebo": "energy"},
)


def calibrator(name: str, **settings: Any) -> Calibrator:
    """An unfitted calibrator, by the name and settings that a suite would give it."""
    method = CALIBRATORS.find(name)
    return method.load()(**settings, **method.preset)
