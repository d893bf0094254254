"""Arranges regression results into grids: one suite on one dataset with one budget, and a row for each method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tood_bench.regression.catalog import DETECTORS, REGRESSORS
from tood_bench.report import names
from tood_bench.report.grid import ResultGrid, last_label, partition, settings_of
from tood_bench.report.seed_groups import SeedGroup, grouped
from tood_bench.store import Result, distinguish

DATASETS = {"synthetic": "Synthetic", "diabetes": "Diabetes"}
METHODS, CALIBRATORS = REGRESSORS.titles, DETECTORS.titles
SHARED_KEYS = ("dataset.", "fingerprint.", "training.")


@dataclass(frozen=True)
class RegressorRow:
    learner: str
    variant: str
    seed_groups: Sequence[SeedGroup]
    """One for each calibrator with its settings."""

    @property
    def label(self) -> str:
        return names.qualified(
            last_label(self.runs.results, "learner") or METHODS.get(self.learner, self.learner), self.variant
        )

    @property
    def runs(self) -> SeedGroup:
        """One result for each seed, whichever its calibrator, for what does not depend on that."""
        by_seed = {result.run.seed: result for seed_group in self.seed_groups for result in seed_group.results}
        return SeedGroup([by_seed[seed] for seed in sorted(by_seed)])


@dataclass(frozen=True)
class RegressionGrid(ResultGrid):
    settings: Mapping[str, Any]
    methods: Sequence[RegressorRow]

    dataset_titles = DATASETS
    folder_prefix = "regression-"

    @property
    def follows_torchregress(self) -> bool:
        return self.settings.get("dataset.protocol") == "original"

    @property
    def is_synthetic(self) -> bool:
        return self.dataset == "synthetic"

    @property
    def warnings(self) -> list[str]:
        """What must be said beside any of its numbers."""
        return [
            "This follows torchregress's protocol, to check the code. Do not rank methods by it."
        ] * self.follows_torchregress


def facts_of(result: Result) -> dict[str, Any]:
    return result.measurements.evaluation_facts[0]


def grids(results: Sequence[Result]) -> list[RegressionGrid]:
    """Every setting belongs to a grid, a row or a calibrator, so a cell's results differ only in their seed."""
    found = [
        RegressionGrid(suite, dataset, variant, settings_of(part[0], *SHARED_KEYS), _methods(part))
        for suite, dataset, variant, part in partition(results, lambda result: settings_of(result, *SHARED_KEYS))
    ]
    return sorted(found, key=lambda s: (s.suite, names.place(s.dataset, DATASETS), names.natural(s.variant)))


def _methods(results: Sequence[Result]) -> list[RegressorRow]:
    methods = []
    for family in grouped(sorted(results, key=lambda result: result.run.seed), lambda result: result.run.learner):
        variants = grouped(family, lambda result: settings_of(result, "learner."))
        labels = distinguish([settings_of(each[0], "learner.") for each in variants])
        for members, label in zip(variants, labels, strict=True):
            seed_groups = grouped(members, lambda result: (result.score.calibrator, result.score.settings))
            methods.append(
                RegressorRow(members[0].run.learner, label, [SeedGroup(seed_group) for seed_group in seed_groups])
            )
    return sorted(methods, key=lambda method: (names.place(method.learner, METHODS), names.natural(method.variant)))
