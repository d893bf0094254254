"""A continual-learning suite: its keys, its overrides, and what they come to."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from tood_bench.calibrators import Calibrator
from tood_bench.calibrators.catalog import CALIBRATORS, PAPER_CALIBRATORS
from tood_bench.data.dataset import dataset_name
from tood_bench.data.settings import DatasetSettings
from tood_bench.errors import UserError, suggestion
from tood_bench.learners.catalog import LEARNERS
from tood_bench.learners.settings import LearnerSettings, TrainingSettings
from tood_bench.networks.catalog import BACKBONES
from tood_bench.registry import Method, Registry
from tood_bench.settings import Settings, plain, spelled
from tood_bench.suite import entries
from tood_bench.suite.calibration import CalibrationSettings
from tood_bench.suite.entries import Entry, Override, Problems, located
from tood_bench.suite.schedule import Layer, resolve_training

DEFAULTS = {"backbone": "resnet32", "precision": "auto", "calibrators": list(PAPER_CALIBRATORS), "seeds": [1]}
KEYS = ("datasets", "training", "learners", "calibration", *DEFAULTS)
PRECISIONS = ("auto", "float32", "bfloat16")

_REGISTRIES = {"backbone": BACKBONES, "learners": LEARNERS, "calibrators": CALIBRATORS}


@dataclass(frozen=True)
class Choice:
    """A method with its settings."""

    where: str
    method: Method
    settings: Any

    def identity(self) -> list[Any]:
        return [self.method.name, self.method.version, self.settings.changed()]

    def calibrator(self) -> Calibrator:
        return self.method.load()(**self.settings.model_dump())


@dataclass(frozen=True)
class DatasetChoice:
    where: str
    name: str
    settings: DatasetSettings


@dataclass(frozen=True)
class ContinualSuite:
    datasets: list[DatasetChoice]
    backbone: Choice
    precision: str
    learners: list[tuple[Choice, TrainingSettings]]
    calibrations: list[CalibrationSettings]
    calibrators: list[Choice]
    seeds: list[int]


def read_continual(document: dict[str, Any], overrides: Sequence[Override]) -> ContinualSuite:
    draft = _Draft(document, overrides)
    problems = Problems()
    suite: dict[str, Any] = {"datasets": [], "learners": [], "calibrations": [], "calibrators": []}
    for entry in draft.lists["datasets"]:
        with problems.noted():
            settings = DatasetSettings.parse(entry.values, entry.where, entry.name)
            with located(entry.where):
                suite["datasets"].append(DatasetChoice(entry.where, dataset_name(entry.name, settings), settings))
    with problems.noted():
        (suite["backbone"],) = choices(BACKBONES, draft.lists["backbone"][0])
    for entry in draft.lists["learners"]:
        own = Layer(f"{entry.where}.training", entries.as_mapping(entry.pop("training"), f"{entry.where}.training"))
        learner = training = None
        with problems.noted():
            (learner,) = choices(LEARNERS, entry)
            if not isinstance(learner.settings, LearnerSettings):
                raise UserError(
                    f"{entry.where}: its Settings must extend tood_bench.learners.settings.LearnerSettings."
                )
        with problems.noted():
            training = resolve_training([draft.training, own], Layer("--set training", draft.set_training[entry.where]))
        suite["learners"].append((learner, training))
    for entry in draft.lists["calibration"]:
        with problems.noted():
            for values in entries.variants(CalibrationSettings, entry.values, entry.where):
                suite["calibrations"].append(CalibrationSettings.parse(values, entry.where, "calibration"))
    for entry in draft.lists["calibrators"]:
        with problems.noted():
            suite["calibrators"] += choices(CALIBRATORS, entry, can_sweep=True)
    with problems.noted():
        suite["seeds"] = entries.read_seeds(draft.document["seeds"])
    suite["precision"] = spelled(str(draft.document["precision"]), PRECISIONS)
    if suite["precision"] not in PRECISIONS:
        problems.messages.append(
            f"precision cannot be {suite['precision']}. {suggestion(suite['precision'], PRECISIONS)}"
        )
    problems.raise_any()
    return ContinualSuite(**suite)


def choices(registry: Registry, entry: Entry, *, can_sweep: bool = False) -> list[Choice]:
    """The method that an entry names, once for each variant of its settings."""
    with located(entry.where):
        method = registry.find(entry.name)
    given = entries.variants(method.settings, entry.values, entry.where) if can_sweep else [entry.values]
    parsed = (method.settings.parse({**values, **method.preset}, entry.where, method.name) for values in given)
    return [Choice(entry.where, method, settings) for settings in parsed]


class _Draft:
    """The suite's entries, with the overrides applied and nothing validated yet."""

    def __init__(self, document: dict[str, Any], overrides: Sequence[Override]) -> None:
        self.document = {**DEFAULTS, **entries.known_keys(document, KEYS)}
        keyed = [(self._top_key(leaf), leaf) for override in overrides for leaf in override.leaves()]
        for key, override in keyed:
            if len(override.keys) == 1:
                is_entries = key in ("datasets", *_REGISTRIES)
                self.document[key] = (
                    entries.replaced(self.document.get(key), override.value) if is_entries else override.value
                )

        self.lists = {key: entries.read_entries(self.document.get(key), key) for key in ("datasets", *_REGISTRIES)}
        if len(self.lists["backbone"]) > 1:
            raise UserError("backbone takes one entry. Run a suite for each backbone.")
        self.lists["backbone"][0].where = "backbone"
        calibrations = entries.as_list(self.document.get("calibration")) or [{}]
        places = [f"calibration[{n}]" for n in range(len(calibrations))] if len(calibrations) > 1 else ["calibration"]
        self.lists["calibration"] = [
            Entry(where, "", entries.as_mapping(values, where))
            for where, values in zip(places, calibrations, strict=True)
        ]
        self.training = Layer("training", entries.as_mapping(self.document.get("training"), "training"))
        self.set_training: dict[str, dict[str, Any]] = {entry.where: {} for entry in self.lists["learners"]}
        for key, override in keyed:
            if len(override.keys) > 1:
                self._set(key, override)

    def _top_key(self, override: Override) -> str:
        if (key := spelled(override.keys[0], KEYS)) not in KEYS:
            raise UserError(f"{override.written} matches nothing. {suggestion(key, ('name', *KEYS))}")
        return key

    def _set(self, key: str, override: Override) -> None:
        learners, keys = self.lists["learners"], override.keys
        if key == "learners":
            learners, keys = entries.targets(learners, override)
        if plain(keys[0]) == "training" and len(keys) > 1:
            for entry in learners:
                self.set_training[entry.where][spelled(".".join(keys[1:]), TrainingSettings.model_fields)] = (
                    override.value
                )
        elif key in self.lists:
            entries.set_on_entries(self.lists[key], override, lambda entry: _fields(key, entry))
        else:
            raise UserError(f"{override.written} matches nothing: {key} has no settings.")


def _fields(key: str, entry: Entry) -> Collection[str]:
    kind: type[Settings] = DatasetSettings if key == "datasets" else CalibrationSettings
    if key in _REGISTRIES:
        with located(entry.where):
            kind = _REGISTRIES[key].find(entry.name).settings
    return kind.model_fields
