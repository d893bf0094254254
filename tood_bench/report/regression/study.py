"""Arranges regression results into studies: one suite on one dataset with one budget, and a row for each method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tood_bench.report import names
from tood_bench.report.pools import Pool, grouped
from tood_bench.store import Result, distinguish

DATASETS = {"synthetic": "Synthetic", "diabetes": "Diabetes"}
METHODS = {
    "deep_ensemble": "Deep ensemble",
    "heteroscedastic_ensemble": "Heteroscedastic ensemble",
    "mc_dropout": "MC dropout",
    "swag": "SWAG",
    "bayesian_network": "Bayesian network",
}
CALIBRATORS = {"uncertainty": "Uncertainty", "mahalanobis": "Mahalanobis distance", "kde": "Kernel density"}
SHARED_KEYS = ("dataset.", "fingerprint.", "training.")


@dataclass(frozen=True)
class Method:
    learner: str
    variant: str
    pools: Sequence[Pool]
    """One for each calibrator with its settings."""

    @property
    def label(self) -> str:
        return names.qualified(METHODS.get(self.learner, self.learner), self.variant)

    @property
    def runs(self) -> Pool:
        """One result for each seed, whichever its calibrator, for what does not depend on that."""
        by_seed = {result.run.seed: result for pool in self.pools for result in pool.results}
        return Pool([by_seed[seed] for seed in sorted(by_seed)])


@dataclass(frozen=True)
class Study:
    suite: str
    dataset: str
    variant: str
    settings: Mapping[str, Any]
    methods: Sequence[Method]

    @property
    def title(self) -> str:
        return names.qualified(DATASETS.get(self.dataset, self.dataset), self.variant)

    @property
    def full_title(self) -> str:
        return self.title if self.suite in ("", self.dataset) else f"{self.title}, suite {self.suite}"

    @property
    def folder(self) -> str:
        # A table may share its name, and its suite's, with an image dataset.
        return f"{names.slug(self.suite)}/regression-{names.slug(self.dataset, self.variant)}"

    @property
    def is_original(self) -> bool:
        return self.settings.get("dataset.protocol") == "original"

    @property
    def is_synthetic(self) -> bool:
        return self.dataset == "synthetic"

    @property
    def warnings(self) -> list[str]:
        """What must be said beside any of its numbers."""
        return [
            "This follows torchregress's protocol, to check the code. Do not rank methods by it."
        ] * self.is_original


def facts_of(result: Result) -> dict[str, Any]:
    return result.measurements.evaluation_facts[0]


def settings_of(result: Result, *prefixes: str) -> dict[str, Any]:
    return {key: value for key, value in result.settings.items() if key.startswith(prefixes)}


def studies(results: Sequence[Result]) -> list[Study]:
    """Every setting belongs to a study, a method or a pool, so a pool's results differ only in their seed."""
    members = [(suite, r) for r in results if r.run.kind == "regression" for suite in r.suites or ("",)]
    found = []
    for group in grouped(members, lambda member: (member[0], member[1].run.dataset)):
        suite, dataset = group[0][0], group[0][1].run.dataset
        parts = grouped((result for _, result in group), lambda result: settings_of(result, *SHARED_KEYS))
        shared = [settings_of(part[0], *SHARED_KEYS) for part in parts]
        for part, settings, variant in zip(parts, shared, distinguish(shared), strict=True):
            found.append(Study(suite, dataset, variant, settings, _methods(part)))
    return sorted(found, key=lambda s: (s.suite, names.place(s.dataset, DATASETS), names.natural(s.variant)))


def _methods(results: Sequence[Result]) -> list[Method]:
    methods = []
    for family in grouped(sorted(results, key=lambda result: result.run.seed), lambda result: result.run.learner):
        variants = grouped(family, lambda result: settings_of(result, "learner."))
        labels = distinguish([settings_of(each[0], "learner.") for each in variants])
        for members, label in zip(variants, labels, strict=True):
            pools = grouped(members, lambda result: (result.score.calibrator, result.score.settings))
            methods.append(Method(members[0].run.learner, label, [Pool(pool) for pool in pools]))
    return sorted(methods, key=lambda method: (names.place(method.learner, METHODS), names.natural(method.variant)))
