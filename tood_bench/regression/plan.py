"""Expands a regression suite into runs, and gives each its identities."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from tood_bench.records import Evaluation, ImageSet, Run, Score
from tood_bench.regression.catalog import VERSION
from tood_bench.regression.settings import TrainingSettings
from tood_bench.regression.splits import Source
from tood_bench.regression.suite import Comparison, read_regression
from tood_bench.runs.planned import PlannedRun, Surroundings, check_plan_size
from tood_bench.settings import digest
from tood_bench.suite.methods import ConfiguredMethod, labels_of
from tood_bench.suite.overrides import Override


@dataclass(frozen=True)
class RegressionConfig:
    source: Source
    training: TrainingSettings
    learner: ConfiguredMethod
    calibrators: dict[str, ConfiguredMethod]
    """By score id."""


def plan_suite(
    document: dict[str, Any], overrides: Sequence[Override], folder: Path, around: Surroundings
) -> tuple[list[PlannedRun], str]:
    comparisons = read_regression(document, overrides, folder)
    check_plan_size(sum(len(each.seeds) * len(each.learners) * len(each.calibrators) for each in comparisons))
    runs = (
        _planned_run(comparison, learner, seed)
        for comparison in comparisons
        for seed, learner in itertools.product(comparison.seeds, comparison.learners)
    )
    return list({planned.run.id: planned for planned in runs}.values()), ""


def _planned_run(comparison: Comparison, learner: ConfiguredMethod, seed: int) -> PlannedRun:
    source, training, method = comparison.source, comparison.training, learner.method
    # A run keeps its predictions and not its weights, so the test and OOD rows belong to its identity too.
    data = [comparison.dataset, source.identity()]
    run = Run(
        id=digest(["regression", VERSION, data, learner.identity(), training.changed(), seed]),
        kind="regression",
        dataset=comparison.dataset,
        learner=method.name,
        seed=seed,
        tasks=1,
        settings={**source.recorded(), **training.flat("training"), **learner.settings.flat("learner")},
        methods={f"learner:{method.name}": method.version, "kind:regression": VERSION},
    )
    sizes = source.sizes
    sets = [_set("train", "train", sizes.train), _set("test", "test", sizes.test), _set("ood", "near", sizes.ood)]
    evaluation = Evaluation(digest([run.id, "predictions"]), run.id, {}, sets, [])
    calibrators = {digest([evaluation.id, choice.identity()]): choice for choice in comparison.calibrators}
    scores = [
        Score(own, evaluation.id, choice.method.name, choice.settings.flat("calibrator"), choice.method.version)
        for own, choice in calibrators.items()
    ]
    rows = sizes.train * training.epochs * (2 if training.validation else 1)
    config = RegressionConfig(source, training, learner, calibrators)
    labels = {own: labels_of(learner, each) for own, each in calibrators.items()}
    methods = [each.method for each in (learner, *comparison.calibrators)]
    return PlannedRun(run, [evaluation], scores, [rows], config, methods, labels)


def _set(name: str, role: Literal["train", "test", "near"], rows: int) -> ImageSet:
    return {"name": name, "role": role, "size": rows, "listed": rows, "official": None, "fingerprint": ""}
