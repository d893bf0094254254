"""A continual-learning suite: its keys, and what they come to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tood_bench.calibrators.catalog import CALIBRATORS, PAPER_CALIBRATORS
from tood_bench.continual.calibration import CalibrationSettings
from tood_bench.continual.schedule import resolve_training
from tood_bench.data.dataset import dataset_name
from tood_bench.data.settings import DatasetSettings
from tood_bench.errors import Problems, UserError, located, suggestion
from tood_bench.learners.catalog import LEARNERS
from tood_bench.learners.settings import LearnerSettings, TrainingSettings
from tood_bench.networks.catalog import BACKBONES
from tood_bench.settings import spelled
from tood_bench.suite import entries
from tood_bench.suite.draft import Draft, Shape
from tood_bench.suite.methods import ConfiguredMethod, configured, swept
from tood_bench.suite.overrides import Override

SHAPE = Shape(
    defaults={"backbone": "resnet32", "precision": "auto", "calibrators": list(PAPER_CALIBRATORS), "seeds": [1]},
    lists={
        "datasets": lambda _: DatasetSettings,
        "backbone": BACKBONES,
        "learners": LEARNERS,
        "calibration": lambda _: CalibrationSettings,
        "calibrators": CALIBRATORS,
    },
    trained="learners",
    unnamed=["calibration"],
    single=["backbone"],
)
PRECISIONS = ("auto", "float32", "bfloat16")


@dataclass(frozen=True)
class ConfiguredDataset:
    where: str
    name: str
    settings: DatasetSettings


@dataclass(frozen=True)
class ContinualSuite:
    datasets: list[ConfiguredDataset]
    backbone: ConfiguredMethod
    precision: str
    learners: list[tuple[ConfiguredMethod, TrainingSettings]]
    calibrations: list[CalibrationSettings]
    calibrators: list[ConfiguredMethod]
    seeds: list[int]


def read_continual(document: dict[str, Any], overrides: Sequence[Override]) -> ContinualSuite:
    draft = Draft(SHAPE, document, overrides)
    problems = Problems()
    suite: dict[str, Any] = {"datasets": [], "learners": [], "calibrations": []}
    for entry in draft.values["datasets"]:
        with problems.noted():
            settings = DatasetSettings.parse(entry.values, entry.where, entry.name)
            with located(entry.where):
                suite["datasets"].append(ConfiguredDataset(entry.where, dataset_name(entry.name, settings), settings))
    with problems.noted():
        (suite["backbone"],) = configured(BACKBONES, draft.values["backbone"][0])
    for entry, layers, _ in draft.scopes:
        learner = training = None
        with problems.noted():
            (learner,) = configured(LEARNERS, entry)
            if not isinstance(learner.settings, LearnerSettings):
                raise UserError(
                    f"{entry.where}: its Settings must extend tood_bench.learners.settings.LearnerSettings."
                )
        with problems.noted():
            training = resolve_training(layers)
        suite["learners"].append((learner, training))
    for entry in draft.values["calibration"]:
        with problems.noted():
            for values in entries.variants(CalibrationSettings, entry.values, entry.where):
                suite["calibrations"].append(CalibrationSettings.parse(values, entry.where, "calibration"))
    suite["calibrators"] = swept(CALIBRATORS, draft.values["calibrators"], problems)
    with problems.noted():
        suite["seeds"] = entries.read_seeds(draft.values["seeds"])
    suite["precision"] = spelled(str(draft.values["precision"]), PRECISIONS)
    if suite["precision"] not in PRECISIONS:
        problems.messages.append(
            f"precision cannot be {suite['precision']}. {suggestion(suite['precision'], PRECISIONS)}"
        )
    problems.raise_any()
    return ContinualSuite(**suite)
