"""A regression suite: its keys, its overrides, and what they come to."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tood_bench.errors import UserError, suggestion
from tood_bench.registry import Registry
from tood_bench.regression.bundled import BUNDLED
from tood_bench.regression.catalog import DETECTORS, REGRESSORS
from tood_bench.regression.settings import TableSettings, TrainingSettings
from tood_bench.regression.splits import Source
from tood_bench.regression.table import open_table
from tood_bench.settings import Settings, plain, spelled
from tood_bench.suite import entries
from tood_bench.suite.continual import Choice, choices
from tood_bench.suite.entries import Entry, Override, Problems, located

DEFAULTS = {"learners": list(REGRESSORS.builtins), "calibrators": list(DETECTORS.builtins), "seeds": list(range(1, 11))}
KEYS = ("datasets", "training", *DEFAULTS)


@dataclass(frozen=True)
class Comparison:
    """The methods that share one dataset, one budget and the same seeds."""

    dataset: str
    source: Source
    training: TrainingSettings
    learners: list[Choice]
    calibrators: list[Choice]
    seeds: list[int]


def read_regression(document: dict[str, Any], overrides: Sequence[Override], folder: Path) -> list[Comparison]:
    document = {**DEFAULTS, **entries.known_keys(document, KEYS)}
    keyed = [(_top_key(leaf), leaf) for override in overrides for leaf in override.leaves()]
    whole = [(key, override.value) for key, override in keyed if len(override.keys) == 1]
    for key, value in whole:
        if key in ("datasets", "calibrators"):
            document[key] = entries.replaced(document.get(key), value)
        elif key == "training":
            entries.as_mapping(value, "--set training")
    drafts = [_Draft(entry, document, whole) for entry in entries.read_entries(document.get("datasets"), "datasets")]
    calibrators = entries.read_entries(document["calibrators"], "calibrators")
    for key, override in keyed:
        if len(override.keys) > 1:
            _set(key, override, drafts, calibrators)

    problems, comparisons = Problems(), []
    scored = _choices(DETECTORS, calibrators, problems)
    for draft in drafts:
        learners = _choices(REGRESSORS, draft.learners, problems)
        parts: dict[str, Any] = {}
        with problems.noted():
            parts["seeds"] = entries.read_seeds(draft.seeds)
        with problems.noted():
            parts["training"] = draft.budget()
        with problems.noted():
            parts["dataset"], parts["source"] = _open(draft.dataset, folder)
        if not problems.messages:
            comparisons.append(Comparison(**parts, learners=learners, calibrators=scored))
    problems.raise_any()
    return comparisons


class _Draft:
    """One dataset's entry, with the training, learners and seeds that hold for it. Nothing is validated yet."""

    def __init__(self, dataset: Entry, document: dict[str, Any], whole: Sequence[tuple[str, Any]]) -> None:
        self.dataset = dataset
        own = {key: value for key in ("learners", "seeds") if (value := dataset.pop(key)) is not None}
        given = document | own
        for key, value in whole:
            given[key] = entries.replaced(given[key], value) if key == "learners" else value
        where = f"{dataset.where}.learners" if "learners" in own else "learners"
        self.learners, self.seeds = entries.read_entries(given["learners"], where), given["seeds"]
        layers = {"training": document.get("training"), f"{dataset.where}.training": dataset.pop("training")}
        self.training = {where: entries.as_mapping(values, where) for where, values in layers.items()}
        self.training["--set training"] = {}

    def budget(self) -> TrainingSettings:
        layers = [TrainingSettings.parse(values, where, "training") for where, values in self.training.items()]
        return TrainingSettings(**{key: getattr(each, key) for each in layers for key in each.model_fields_set})


def _top_key(override: Override) -> str:
    if (key := spelled(override.keys[0], KEYS)) not in KEYS:
        raise UserError(f"{override.written} matches nothing. {suggestion(key, ('name', *KEYS))}")
    return key


def _set(key: str, override: Override, drafts: Sequence[_Draft], calibrators: Sequence[Entry]) -> None:
    datasets, keys = [draft.dataset for draft in drafts], override.keys
    if key == "datasets":
        datasets, keys = entries.targets(datasets, override)
    if plain(keys[0]) == "training" and len(keys) > 1:
        for draft in (draft for draft in drafts if draft.dataset in datasets):
            setting = spelled(".".join(keys[1:]), TrainingSettings.model_fields)
            draft.training["--set training"][setting] = override.value
    elif key == "datasets":
        entries.set_on_entries([draft.dataset for draft in drafts], override, lambda e: _settings_of(e).model_fields)
    elif key == "learners":
        lists = [draft.learners for draft in drafts]
        # A position counts within each dataset's list. A name need be in only one of them.
        for learners in lists if keys[1].isdecimal() else [[entry for each in lists for entry in each]]:
            entries.set_on_entries(learners, override, lambda entry: _fields(REGRESSORS, entry))
    elif key == "calibrators":
        entries.set_on_entries(calibrators, override, lambda entry: _fields(DETECTORS, entry))
    else:
        raise UserError(f"{override.written} matches nothing: {key} has no settings.")


def _fields(registry: Registry, entry: Entry) -> Collection[str]:
    with located(entry.where):
        return registry.find(entry.name).settings.model_fields


def _choices(registry: Registry, written: Sequence[Entry], problems: Problems) -> list[Choice]:
    found = []
    for entry in written:
        with problems.noted():
            found += choices(registry, entry, can_sweep=True)
    return found


def _settings_of(dataset: Entry) -> type[Settings]:
    name = spelled(dataset.name, BUNDLED)
    return BUNDLED[name][1] if name in BUNDLED else TableSettings


def _open(dataset: Entry, folder: Path) -> tuple[str, Source]:
    name, has_file = spelled(dataset.name, BUNDLED), "file" in map(plain, dataset.values)
    if name in BUNDLED and has_file:
        raise UserError(f'{dataset.where}: "{name}" is a bundled dataset. Give your table another name.')
    if name not in BUNDLED and not dataset.values:
        raise UserError(
            f'{dataset.where}: "{name}" is not a regression dataset. {suggestion(name, BUNDLED)} '
            "A table of your own takes file, target, and shift or ood_file."
        )
    settings: Any = _settings_of(dataset).parse(dataset.values, dataset.where, name)
    with located(dataset.where):
        return name.lower(), BUNDLED[name][0](settings) if name in BUNDLED else open_table(settings, folder)
