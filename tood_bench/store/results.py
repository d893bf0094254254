"""What the store gives back: one result for each run, evaluation and calibrator."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from tood_bench.errors import UserError, suggestion
from tood_bench.records import Evaluation, Membership, Progress, Run, Score, TrainingStep
from tood_bench.scoring.summary import Measurements
from tood_bench.settings import digest, plain

State = Literal["finished", "unfinished", "failed", "outdated"]


@dataclass(frozen=True)
class StoreEntry:
    """What a result is and how far it has come, without its numbers."""

    suites: tuple[str, ...]
    memberships: Mapping[str, Membership]
    """By suite."""
    run: Run
    progress: Progress | None
    evaluation: Evaluation
    score: Score
    scored_checkpoints: int
    state: State
    """`outdated` means that its learner, backbone, calibrator or images have changed, and been run since."""
    error: str | None

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Results are pooled over seeds only where dataset, learner, calibrator and all of these agree."""
        return {**self.run.settings, **self.evaluation.settings, **self.score.settings}

    @property
    def versions(self) -> set[tuple[str, str]]:
        """Each method that it comes from, with its version."""
        return set(versions_of(self.run, self.evaluation, self.score).items())

    @property
    def membership(self) -> Membership:
        """In the first of its suites."""
        return self.memberships[self.suites[0]] if self.suites else Membership("", self.score.id)

    @property
    def caveats(self) -> list[str]:
        """Why it cannot be compared with the paper's figures."""
        return [*self.evaluation.caveats, *self.score.caveats]


@dataclass(frozen=True)
class Result(StoreEntry):
    """A finished entry with its numbers."""

    measurements: Measurements
    training: Sequence[TrainingStep]
    """Of the tasks that have a record."""

    @cached_property
    def summary(self) -> dict[str, float]:
        return self.measurements.summary()


def versions_of(run: Run, evaluation: Evaluation, score: Score) -> dict[str, str]:
    return {**run.versions, **evaluation.versions, f"calibrator:{score.calibrator}": score.version}


@dataclass(frozen=True)
class Selection:
    """Names to keep. An empty field keeps everything."""

    suites: Sequence[str] = ()
    datasets: Sequence[str] = ()
    learners: Sequence[str] = ()

    def __contains__(self, entry: StoreEntry) -> bool:
        pairs = [
            (self.suites, entry.suites),
            (self.datasets, [entry.run.dataset]),
            (self.learners, [entry.run.learner]),
        ]
        return all(not wanted or set(map(plain, wanted)) & set(map(plain, names)) for wanted, names in pairs)

    def checked(self, entries: Sequence[StoreEntry], place: str) -> list[StoreEntry]:
        """The selected entries. A name that matches none is an error, or a misspelling would hide results."""
        known = {
            "suite": {suite for entry in entries for suite in entry.suites},
            "dataset": {entry.run.dataset for entry in entries},
            "learner": {entry.run.learner for entry in entries},
        }
        for (kind, names), wanted in zip(known.items(), (self.suites, self.datasets, self.learners), strict=True):
            if unknown := [name for name in wanted if plain(name) not in map(plain, names)]:
                raise UserError(f'{place} has no {kind} "{unknown[0]}". {suggestion(unknown[0], names)}')
        selected = [entry for entry in entries if entry in self]
        if entries and not selected:
            raise UserError(f"No run in {place} matches all of the filters.")
        return selected


def distinguish(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """For each group of settings, a label of the ones in which the groups differ, such as `margin=0.25`."""
    shown = [{key: _shown(value) for key, value in each.items()} for each in settings]
    keys = sorted({key for each in shown for key in each})
    differing = [key for key in keys if len({each.get(key) for each in shown}) > 1]

    def kinds(chosen: Iterable[str]) -> int:
        chosen = list(chosen)
        return len({tuple(each.get(key) for key in chosen) for each in shown})

    # Fingerprints are unreadable, so they appear only where nothing else tells two groups apart.
    readable = [key for key in differing if not key.startswith("fingerprint.")]
    chosen = readable if kinds(readable) == kinds(differing) else differing
    return [", ".join(f"{_short(key)}={each[key]}" for key in chosen if key in each) for each in shown]


def with_auto_settled[AnyEntry: StoreEntry](entries: Sequence[AnyEntry]) -> list[AnyEntry]:
    """Gives `precision: auto` the name of what it became, where other seeds of the same training asked for that."""
    trainings = defaultdict(list)
    for entry in entries:
        run = entry.run
        trainings[run.dataset, run.learner, digest({**run.settings, "precision": None})].append(entry)
    settled = {}
    for group in trainings.values():
        auto = [each for each in group if each.run.settings.get("precision") == "auto"]
        became = {each.progress.precision for each in auto if each.progress}
        named_seeds = {each.run.seed for each in group if each.run.settings.get("precision") in became}
        if len(became) == 1 and named_seeds and named_seeds.isdisjoint(each.run.seed for each in auto):
            (precision,) = became
            for run in (each.run for each in auto):
                settled[run.id] = replace(run, settings={**run.settings, "precision": precision})
    return [replace(entry, run=settled[entry.run.id]) if entry.run.id in settled else entry for entry in entries]


def variants(entries: Sequence[StoreEntry]) -> dict[str, str]:
    """By score id, what tells an entry from the others of its dataset, learner and calibrator."""
    groups = defaultdict(list)
    for entry in with_auto_settled(entries):
        groups[entry.run.dataset, entry.run.learner, entry.score.calibrator].append(entry)
    return {
        entry.score.id: label
        for group in groups.values()
        for entry, label in zip(group, distinguish([entry.settings for entry in group]), strict=True)
    }


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True).replace('"', "")


def _short(key: str) -> str:
    group, _, name = key.partition(".")
    return name if group in ("learner", "calibrator", "training", "dataset") else key
