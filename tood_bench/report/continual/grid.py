"""Arranges results into grids: one suite on one set of data, with learners as rows and calibrators as columns.

Every setting of a result belongs to its grid, its row or its column, so a cell's results differ only in their seed.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tood_bench.report import names
from tood_bench.report.blocks import Number
from tood_bench.report.continual.columns import (
    Column,
    base_columns,
    column_labels,
    held_settings,
    own_score_note,
    varied_keys,
)
from tood_bench.report.grid import ResultGrid, partition, settings_of
from tood_bench.report.seed_groups import SeedGroup, grouped
from tood_bench.settings import digest
from tood_bench.store import Result, distinguish, with_auto_settled

BASELINE = "energy"
DATA_KEYS = ("dataset.", "fingerprint.")
SCORING_KEYS = ("calibration.", "calibrator.")


@dataclass(frozen=True, eq=False)
class Row:
    """A learner, trained in one way."""

    learner: str
    variant: str
    """What tells it from the grid's other rows."""
    seed_groups: Mapping[Column, SeedGroup]

    @property
    def label(self) -> str:
        return names.qualified(names.LEARNERS.get(self.learner, self.learner), self.variant)

    @property
    def slug(self) -> str:
        return names.slug(self.learner, self.variant)

    def baseline(self) -> SeedGroup | None:
        """Energy. No calibration setting moves its AUROC, so any of its seed groups serves: this is the fullest."""
        seed_groups = [seed_group for column, seed_group in self.seed_groups.items() if column.calibrator == BASELINE]
        return max(seed_groups, key=lambda seed_group: len(seed_group.seeds), default=None)

    def paired(self, column: Column) -> SeedGroup:
        """The part of a column's seed group whose trained models Energy scored too."""
        baseline = self.baseline()
        runs = {result.run.id for result in baseline.results} if baseline else set()
        return SeedGroup([result for result in self.seed_groups[column].results if result.run.id in runs])

    def gain(self, column: Column) -> Number | None:
        baseline = self.baseline()
        if baseline is None or column.calibrator == BASELINE or column not in self.seed_groups:
            return None
        return self.seed_groups[column].gain_over(baseline)


@dataclass(frozen=True)
class ContinualGrid(ResultGrid):
    rows: Sequence[Row]
    every_column: Sequence[Column]

    @property
    def sample(self) -> Result:
        """Any one result, for what they all share."""
        return next(iter(self.rows[0].seed_groups.values())).first

    @property
    def tasks(self) -> int:
        return self.sample.run.tasks

    @cached_property
    def columns(self) -> dict[Column, str]:
        """The columns of the main tables, with their labels: each calibrator at its base settings."""
        chosen = base_columns(self.every_column, [row.seed_groups for row in self.rows], self.dataset)
        return dict(zip(chosen, column_labels(chosen), strict=True))

    @property
    def is_ablation(self) -> bool:
        return len(self.every_column) > len(self.columns)

    @property
    def base_note(self) -> list[str]:
        """Which of an ablation's variants the main tables and figures show."""
        held = held_settings(list(self.columns), varied_keys(self.every_column))
        return [f"Base calibration: {held}."] if self.is_ablation else []

    def column_notes(self, shown: Iterable[Column]) -> list[str]:
        """For whatever sets calibrators side by side."""
        return [*own_score_note(shown), *self.base_note]

    @property
    def base_memory(self) -> dict[str, Any]:
        """The settings of the calibration memory, if the main tables' columns all have the same."""
        first, *others = (column.calibration for column in self.columns)
        return first if all(each == first for each in others) else {}

    def changes(self, column: Column) -> dict[str, Any]:
        """The settings in which a column departs from its calibrator's base."""
        base = next(each for each in self.columns if each.calibrator == column.calibrator)
        return column.changes_from(base.settings)

    def cells(self, row: Row) -> Iterator[tuple[Column, SeedGroup]]:
        return ((column, row.seed_groups[column]) for column in self.columns if column in row.seed_groups)

    def representative(self, row: Row) -> SeedGroup:
        """The row's fullest seed group, for what does not depend on the calibrator."""
        return max((seed_group for _, seed_group in self.cells(row)), key=lambda seed_group: len(seed_group.seeds))


def grids(results: Sequence[Result]) -> list[ContinualGrid]:
    """With ablations last."""
    found = [_grid(*part) for part in partition(results, data_settings, _telling_settings)]
    return sorted(
        found, key=lambda s: (s.is_ablation, names.place(s.dataset, names.DATASETS), s.suite, names.natural(s.variant))
    )


def data_settings(result: Result) -> dict[str, Any]:
    # Saved outputs come with few settings, so what was measured counts too.
    sets = sorted((each["role"], each["name"], each["size"]) for each in result.evaluation.sets)
    measured = {"dataset.tasks": result.run.tasks, "fingerprint.sets": digest(sets)[:8]}
    return measured | settings_of(result, *DATA_KEYS)


def _telling_settings(results: Sequence[Result]) -> dict[str, Any]:
    """A held-out memory is taken from the test images, so it can be the reason why a grid stands apart."""
    is_held_out = all(result.settings.get("calibration.source") == "held_out" for result in results)
    return data_settings(results[0]) | ({"calibration.source": "held_out"} if is_held_out else {})


def training_settings(result: Result) -> dict[str, Any]:
    return {key: value for key, value in result.settings.items() if not key.startswith(DATA_KEYS + SCORING_KEYS)}


def _column(result: Result) -> Column:
    return Column.of(result.score.calibrator, settings_of(result, *SCORING_KEYS))


def _grid(suite: str, dataset: str, variant: str, results: Sequence[Result]) -> ContinualGrid:
    backbones = {result.settings.get("backbone.name") for result in results}
    rows = []
    for learner in grouped(with_auto_settled(results), lambda result: result.run.learner):
        trainings = [each for group in grouped(learner, training_settings) for each in _one_for_each_seed(group)]
        for (settings, members), label in zip(trainings, distinguish([each for each, _ in trainings]), strict=True):
            if len(backbones) > 1 and "backbone.name" in settings and "backbone.name=" not in label:
                label = ", ".join(filter(None, [f"backbone.name={settings['backbone.name']}", label]))
            members = sorted(members, key=lambda result: result.run.seed)
            seed_groups = {
                _column(seed_group[0]): SeedGroup(seed_group)
                for seed_group in grouped(members, lambda result: _column(result).key)
            }
            rows.append(Row(members[0].run.learner, label, seed_groups))
    rows.sort(key=lambda row: (names.place(row.learner, names.LEARNERS), names.natural(row.variant)))
    columns = sorted({column for row in rows for column in row.seed_groups}, key=lambda column: column.place)
    return ContinualGrid(suite, dataset, variant, rows, columns)


def _one_for_each_seed(results: Sequence[Result]) -> list[tuple[dict[str, Any], list[Result]]]:
    """Two results under one seed differ in something that no setting records, so their ids tell them apart."""

    def repeats_a_seed(group: Sequence[Result]) -> bool:
        return len({(_column(result), result.run.seed) for result in group}) < len(group)

    identities: list[Callable[[Result], dict[str, str]]] = [
        lambda result: {},
        lambda result: {"run": result.run.id},
        lambda result: {"score": result.score.id},
    ]
    identity = next(each for each in identities if not any(map(repeats_a_seed, grouped(results, each))))
    return [(training_settings(group[0]) | identity(group[0]), group) for group in grouped(results, identity)]
