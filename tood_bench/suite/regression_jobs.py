"""Expands a regression suite into jobs, and gives each its identities."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tood_bench.errors import UserError
from tood_bench.records import Evaluation, ImageSet, Run, Score
from tood_bench.regression.catalog import VERSION
from tood_bench.regression.settings import TrainingSettings
from tood_bench.regression.splits import Source
from tood_bench.settings import digest
from tood_bench.suite.continual import Choice
from tood_bench.suite.expansion import MOST_SCORES
from tood_bench.suite.jobs import Job
from tood_bench.suite.regression import Comparison


@dataclass(frozen=True)
class RegressionRecipe:
    source: Source
    training: TrainingSettings
    learner: Choice
    calibrators: dict[str, Choice]
    """By score id."""


def expand_regression(comparisons: Sequence[Comparison]) -> list[Job]:
    if sum(len(each.seeds) * len(each.learners) * len(each.calibrators) for each in comparisons) > MOST_SCORES:
        raise UserError(f"It expands into more than {MOST_SCORES:,} results. Split it into several suites.")
    jobs = (
        _job(comparison, learner, seed)
        for comparison in comparisons
        for seed, learner in itertools.product(comparison.seeds, comparison.learners)
    )
    return list({job.run.id: job for job in jobs}.values())


def _job(comparison: Comparison, learner: Choice, seed: int) -> Job:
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
    return Job(run, [evaluation], scores, [rows], RegressionRecipe(source, training, learner, calibrators))


def _set(name: str, role: Literal["train", "test", "near"], rows: int) -> ImageSet:
    return {"name": name, "role": role, "size": rows, "listed": rows, "official": None, "fingerprint": ""}
