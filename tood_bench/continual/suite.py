"""A continual-learning suite: its keys, and what they come to."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product, starmap
from typing import Any, NamedTuple

from tood_bench.calibrators.catalog import CALIBRATORS, PAPER_CALIBRATORS
from tood_bench.continual.calibration import CalibrationSettings
from tood_bench.continual.schedule import training_variants
from tood_bench.data.dataset import dataset_name
from tood_bench.data.settings import DatasetSettings
from tood_bench.errors import Problems, UserError, located, suggestion
from tood_bench.learners.catalog import LEARNERS
from tood_bench.learners.settings import LearnerSettings, TrainingSettings
from tood_bench.networks.catalog import BACKBONES
from tood_bench.runs.planned import check_plan_size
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
    scoped=["backbone"],
    unnamed=["calibration"],
    single=["backbone"],
)
PRECISIONS = ("auto", "float32", "tf32", "bfloat16")


@dataclass(frozen=True)
class ConfiguredDataset:
    where: str
    name: str
    settings: DatasetSettings


class ConfiguredLearner(NamedTuple):
    learner: ConfiguredMethod
    training: TrainingSettings
    backbone: ConfiguredMethod


@dataclass(frozen=True)
class ContinualSuite:
    datasets: list[ConfiguredDataset]
    precision: str
    learners: list[ConfiguredLearner]
    calibrations: list[CalibrationSettings]
    calibrators: list[ConfiguredMethod]
    seeds: list[int]

    @property
    def tunes(self) -> bool:
        return any(each.candidates for each in self.calibrators)


def read_continual(document: dict[str, Any], overrides: Sequence[Override]) -> ContinualSuite:
    draft = Draft(SHAPE, document, overrides)
    problems = Problems()
    suite: dict[str, Any] = {"datasets": [], "learners": [], "calibrations": []}
    for entry in draft.values["datasets"]:
        with problems.noted():
            settings = DatasetSettings.parse(entry.values, entry.where, entry.name)
            with located(entry.where):
                suite["datasets"].append(ConfiguredDataset(entry.where, dataset_name(entry.name, settings), settings))
    for entry, layers, own in draft.scopes:
        backbones, learners, trainings = [], [], []
        with problems.noted():
            backbones = configured(BACKBONES, own["backbone"][0])
        with problems.noted():
            learners = configured(LEARNERS, entry, can_sweep=True)
            if not isinstance(learners[0].settings, LearnerSettings):
                raise UserError(
                    f"{entry.where}: its Settings must extend tood_bench.learners.settings.LearnerSettings."
                )
        with problems.noted():
            trainings = training_variants(layers)
        check_plan_size(len(learners), len(trainings))
        suite["learners"] += starmap(ConfiguredLearner, product(learners, trainings, backbones))
    for entry in draft.values["calibration"]:
        with problems.noted():
            for values in entries.variants(CalibrationSettings, entry.values, entry.where):
                suite["calibrations"].append(CalibrationSettings.parse(values, entry.where, "calibration"))
    suite["calibrators"] = swept(CALIBRATORS, draft.values["calibrators"], problems, can_tune=True)
    with problems.noted():
        suite["seeds"] = entries.read_seeds(draft.values["seeds"])
    suite["precision"] = spelled(str(draft.values["precision"]), PRECISIONS)
    if suite["precision"] not in PRECISIONS:
        problems.messages.append(
            f"precision cannot be {suite['precision']}. {suggestion(suite['precision'], PRECISIONS)}"
        )
    problems.raise_any()
    return ContinualSuite(**suite)
