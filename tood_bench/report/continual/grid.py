"""Arranges results into grids: one suite on one set of data, with learners as rows and calibrators as columns.

Every setting of a result belongs to its grid, its row or its column, so a cell's results differ only in their seed.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from tood_bench.learners.catalog import LEARNERS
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
from tood_bench.report.grid import USUAL, Comparison, ResultGrid, last_label, partition, settings_of
from tood_bench.report.seed_groups import SeedGroup, grouped
from tood_bench.settings import digest, plain
from tood_bench.store import Result, distinguish, with_auto_settled

BASELINE = "energy"
DATA_KEYS = ("dataset.", "fingerprint.")
OWN_CODE = "learner.code"
ORDER, POOLED_ORDER = "dataset.class_order", "repeat.class_order"
SCORING_KEYS = ("calibration.", "calibrator.")


@dataclass(frozen=True, eq=False)
class Row:
    """A learner, trained in one way."""

    learner: str
    variant: str
    """What tells it from the grid's other rows."""
    seed_groups: Mapping[Column, SeedGroup]
    title: str
    shows_variant: bool

    @property
    def label(self) -> str:
        return names.qualified(self.title, self.variant * self.shows_variant)

    @property
    def slug(self) -> str:
        return names.slug(self.learner, self.variant)


@dataclass(frozen=True)
class ContinualGrid(ResultGrid):
    rows: Sequence[Row]
    every_column: Sequence[Column]
    baseline_name: str = BASELINE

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
        asked = {
            c: max(row.seed_groups[c].asked for row in self.rows if c in row.seed_groups) for c in self.every_column
        }
        dropped = [c for c in self.every_column if any(c.family == b.family and asked[c] < asked[b] for b in chosen)]
        return dict(zip(chosen, column_labels(chosen, dropped), strict=True))

    @cached_property
    def baseline_columns(self) -> list[Column]:
        """Of the main tables. A label is looked for before a name, and a tuned calibrator last."""
        wanted = plain(self.baseline_name)
        named = [column for column in self.columns if wanted in (plain(column.title), plain(column.calibrator))]
        named.sort(key=lambda column: (plain(column.title) != wanted, column.is_tuned))
        return [column for column in named if column.family == named[0].family]

    @property
    def baseline_title(self) -> str:
        """Energy's AUROC does not depend on the memory, so its heading's variant says nothing here."""
        if not self.baseline_columns or self.baseline_name == BASELINE:
            return names.CALIBRATORS.get(self.baseline_name, self.baseline_name)
        return self.columns[self.baseline_columns[0]]

    def baseline(self, row: Row) -> SeedGroup | None:
        """No calibration setting moves Energy's AUROC, so there any column serves, and this is the fullest."""
        among = self.baseline_columns
        if self.baseline_name == BASELINE:
            among = [column for column in self.every_column if column.calibrator == BASELINE]
        return max(
            (row.seed_groups[each] for each in among if each in row.seed_groups),
            key=lambda each: len(each.seeds),
            default=None,
        )

    def paired(self, row: Row, column: Column) -> SeedGroup:
        """The part of a cell whose trained models the baseline scored too."""
        baseline = self.baseline(row)
        runs = {result.run.id for result in baseline.results} if baseline else set()
        return SeedGroup([result for result in row.seed_groups[column].results if result.run.id in runs])

    def gain(self, row: Row, column: Column) -> Number | None:
        baseline = self.baseline(row)
        is_itself = column in self.baseline_columns or column.calibrator == self.baseline_name == BASELINE
        return (
            None
            if not baseline or is_itself or column not in row.seed_groups
            else row.seed_groups[column].gain_over(baseline)
        )

    def prediction_notes(self) -> list[str]:
        """For whatever shows accuracy, or errors."""
        notes = []
        for row in self.rows:
            sample = self.representative(row).first
            builtin = LEARNERS.builtins.get(row.learner)
            settings: Any = builtin.settings if builtin else None
            # Results of the first release do not record it.
            is_apart = "learner.herding_steps" in sample.settings or sample.settings.get("learner.score_uncorrected")
            if is_apart or any("head_accuracy" in facts for facts in sample.measurements.evaluation_facts):
                rule = settings.predicts_by if settings and "backbone.name" in sample.settings else "a rule of its own"
                notes.append(f"{row.label} predicts by {rule}, and not by the logits that are scored.")
        return notes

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
        shown = list(shown)
        tuned = dict.fromkeys(self.columns.get(column, column.title) for column in shown if column.is_tuned)
        used = [
            f"OOD data was used for {', '.join(tuned)}: each run chose its settings on ID and OOD validation images."
        ]
        return [*own_score_note(shown), *(used if tuned else []), *self.base_note]

    @property
    def base_memory(self) -> dict[str, Any]:
        """The settings of the calibration memory, if the main tables' columns all have the same."""
        first, *others = (column.calibration for column in self.columns)
        return first if all(each == first for each in others) else {}

    def changes(self, column: Column) -> dict[str, Any]:
        """The settings in which a column departs from its calibrator's base."""
        base = next(each for each in self.columns if each.family == column.family)
        return column.changes_from(base.settings)

    def cells(self, row: Row) -> Iterator[tuple[Column, SeedGroup]]:
        return ((column, row.seed_groups[column]) for column in self.columns if column in row.seed_groups)

    def representative(self, row: Row) -> SeedGroup:
        """The row's fullest seed group, for what does not depend on the calibrator."""
        return max((seed_group for _, seed_group in self.cells(row)), key=lambda seed_group: len(seed_group.seeds))


def grids(results: Sequence[Result], comparison: Comparison = USUAL) -> list[ContinualGrid]:
    """With ablations last."""
    parts = partition(_orders_pooled(results) if comparison.pools_orders else results, data_settings, _telling_settings)
    found = [replace(_grid(*part), baseline_name=comparison.baseline) for part in parts]
    return sorted(
        found, key=lambda s: (s.is_ablation, names.place(s.dataset, names.DATASETS), s.suite, names.natural(s.variant))
    )


def _orders_pooled(results: Sequence[Result]) -> list[Result]:
    """The order leaves the settings, which decide what is pooled. It still tells two runs of one seed apart."""
    return [
        replace(result, run=replace(result.run, settings={**result.run.settings, ORDER: "any", POOLED_ORDER: order}))
        for result in results
        for order in [result.run.settings.get(ORDER)]
    ]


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
    return {
        key: value
        for key, value in result.settings.items()
        if not key.startswith((*DATA_KEYS, *SCORING_KEYS, POOLED_ORDER))
    }


def _column(result: Result) -> Column:
    return Column.of(result.score.calibrator, settings_of(result, *SCORING_KEYS))


def _grid(suite: str, dataset: str, variant: str, results: Sequence[Result]) -> ContinualGrid:
    backbones = {result.settings.get("backbone.name") for result in results} - {None}
    by_column = grouped(results, lambda result: _column(result).key)
    labelled = {_column(its[0]): replace(_column(its[0]), label=last_label(its, "calibrator")) for its in by_column}
    rows = []
    learners = grouped(with_auto_settled(results), lambda result: (result.run.learner, OWN_CODE in result.settings))
    for learner in learners:
        is_namesake = (
            OWN_CODE in learner[0].settings
            and sum(each[0].run.learner == learner[0].run.learner for each in learners) > 1
        )
        trainings = [each for group in grouped(learner, training_settings) for each in _one_for_each_seed(group)]
        for (settings, members), label in zip(trainings, distinguish([each for each, _ in trainings]), strict=True):
            if len(backbones) > 1 and "backbone.name" in settings and "backbone.name=" not in label:
                label = ", ".join(filter(None, [f"backbone.name={settings['backbone.name']}", label]))
            label = ", ".join(filter(None, ["own code" * is_namesake, label]))
            members = sorted(members, key=lambda result: (result.run.seed, str(result.settings.get(POOLED_ORDER))))
            cells = {labelled[_column(its[0])]: SeedGroup(its) for its in grouped(members, lambda r: _column(r).key)}
            name, own = members[0].run.learner, last_label(members, "learner")
            is_told_apart = own and [last_label(each, "learner") for _, each in trainings].count(own) == 1
            rows.append(Row(name, label, cells, own or names.LEARNERS.get(name, name), not is_told_apart))
    rows.sort(key=lambda row: (names.place(row.learner, names.LEARNERS), names.natural(row.variant)))
    columns = sorted({column for row in rows for column in row.seed_groups}, key=lambda column: column.place)
    return ContinualGrid(suite, dataset, variant, rows, columns)


def _one_for_each_seed(results: Sequence[Result]) -> list[tuple[dict[str, Any], list[Result]]]:
    """Two results under one seed differ in something that no setting records, so their ids tell them apart."""

    def repeats_a_seed(group: Sequence[Result]) -> bool:
        return len({(_column(each), each.run.seed, str(each.settings.get(POOLED_ORDER))) for each in group}) < len(
            group
        )

    identities: list[Callable[[Result], dict[str, str]]] = [
        lambda result: {},
        lambda result: {"run": result.run.id},
        lambda result: {"score": result.score.id},
    ]
    identity = next(each for each in identities if not any(map(repeats_a_seed, grouped(results, each))))
    return [(training_settings(group[0]) | identity(group[0]), group) for group in grouped(results, identity)]
