"""The results of one suite on one set of data, which make one chapter."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from tood_bench.report import names
from tood_bench.report.seed_groups import grouped
from tood_bench.store import Result, distinguish


@dataclass(frozen=True)
class Comparison:
    """How a user wants results compared."""

    baseline: str = "energy"
    """The calibrator, or its label, that the others are paired with."""
    pools_orders: bool = False
    """Whether runs in other class orders count as repeats, as other seeds do."""


USUAL = Comparison()


@dataclass(frozen=True)
class ResultGrid:
    suite: str
    dataset: str
    variant: str
    """What tells it from the suite's other grids of this dataset."""

    dataset_titles: ClassVar[Mapping[str, str]] = names.DATASETS
    folder_prefix: ClassVar[str] = ""
    """Datasets of two kinds may share a name."""

    @property
    def title(self) -> str:
        return names.qualified(self.dataset_titles.get(self.dataset, self.dataset), self.variant)

    @property
    def full_title(self) -> str:
        return self.title if self.suite in ("", self.dataset) else f"{self.title}, suite {self.suite}"

    @property
    def folder(self) -> str:
        return f"{names.slug(self.suite)}/{self.folder_prefix}{names.slug(self.dataset, self.variant)}"


def partition(
    results: Sequence[Result],
    shared: Callable[[Result], dict[str, Any]],
    telling: Callable[[Sequence[Result]], dict[str, Any]] | None = None,
) -> Iterator[tuple[str, str, str, list[Result]]]:
    """Each grid's suite, dataset, variant and results. A result appears under each of its suites.

    A grid's results agree in `shared`. Its variant is named by that, or by `telling`.
    """
    members = [
        (suite, replace(result, suites=(suite,)) if len(result.suites) > 1 else result)
        for result in results
        for suite in result.suites or ("",)
    ]
    for group in grouped(members, lambda member: (member[0], member[1].run.dataset)):
        parts = grouped((result for _, result in group), shared)
        variants = distinguish([telling(part) if telling else shared(part[0]) for part in parts])
        for part, variant in zip(parts, variants, strict=True):
            yield group[0][0], part[0].run.dataset, variant, part


def settings_of(result: Result, *prefixes: str) -> dict[str, Any]:
    return {key: value for key, value in result.settings.items() if key.startswith(prefixes)}


def last_label(results: Iterable[Result], of: str) -> str | None:
    """The `learner`'s or `calibrator`'s label when its suite last asked for any of these."""
    return max((result.membership for result in results), key=lambda each: each.asked).labels.get(of)
