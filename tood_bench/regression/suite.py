"""A regression suite: its keys, and what they come to."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tood_bench.errors import Problems, UserError, located, suggestion
from tood_bench.regression.bundled import BUNDLED
from tood_bench.regression.catalog import DETECTORS, REGRESSORS
from tood_bench.regression.settings import TableSettings, TrainingSettings
from tood_bench.regression.splits import Source
from tood_bench.regression.table import open_table
from tood_bench.settings import Settings, plain, spelled
from tood_bench.suite import entries
from tood_bench.suite.draft import Draft, Shape
from tood_bench.suite.entries import SuiteEntry
from tood_bench.suite.methods import ConfiguredMethod, swept
from tood_bench.suite.overrides import Override


def _settings_of(dataset: SuiteEntry) -> type[Settings]:
    name = spelled(dataset.name, BUNDLED)
    return BUNDLED[name][1] if name in BUNDLED else TableSettings


SHAPE = Shape(
    defaults={"learners": list(REGRESSORS.builtins), "calibrators": list(DETECTORS.builtins), "seeds": [*range(1, 11)]},
    lists={"datasets": _settings_of, "learners": REGRESSORS, "calibrators": DETECTORS},
    trained="datasets",
    scoped=["learners", "seeds"],
)


@dataclass(frozen=True)
class Comparison:
    """The methods that share one dataset, one budget and the same seeds."""

    dataset: str
    source: Source
    training: TrainingSettings
    learners: list[ConfiguredMethod]
    calibrators: list[ConfiguredMethod]
    seeds: list[int]


def read_regression(document: dict[str, Any], overrides: Sequence[Override], folder: Path) -> list[Comparison]:
    draft, problems, comparisons = Draft(SHAPE, document, overrides), Problems(), []
    calibrators = swept(DETECTORS, draft.values["calibrators"], problems)
    for dataset, layers, own in draft.scopes:
        parts: dict[str, Any] = {"learners": swept(REGRESSORS, own["learners"], problems)}
        with problems.noted():
            parts["seeds"] = entries.read_seeds(own["seeds"])
        with problems.noted():
            given = [TrainingSettings.parse(values, where, "training") for where, values in layers]
            parts["training"] = TrainingSettings(
                **{k: getattr(each, k) for each in given for k in each.model_fields_set}
            )
        with problems.noted():
            parts["dataset"], parts["source"] = _open(dataset, folder)
        if not problems.messages:
            comparisons.append(Comparison(**parts, calibrators=calibrators))
    problems.raise_any()
    return comparisons


def _open(dataset: SuiteEntry, folder: Path) -> tuple[str, Source]:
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
