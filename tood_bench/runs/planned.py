"""What a suite expands into: one planned run for each training, with the evaluations and scores that come from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tood_bench.data.contents import Watch, unwatched
from tood_bench.errors import UserError
from tood_bench.records import WITHDRAWN, Evaluation, Membership, Record, Run, Score
from tood_bench.registry import Method
from tood_bench.store import StoreEntry

MOST_SCORES = 100_000


class SharedPass(NamedTuple):
    """A frozen backbone's one pass over the images. The runs with the same key share it."""

    key: str
    images: int


@dataclass(frozen=True)
class PlannedRun:
    run: Run
    evaluations: list[Evaluation]
    scores: list[Score]
    task_images: list[int]
    """About how many images each task trains on, repeats included."""
    config: Any = field(repr=False)
    """All that a worker needs to do it. Each kind of suite has its own."""
    methods: list[Method] = field(repr=False)
    labels: dict[str, dict[str, str]] = field(default_factory=dict)
    """By score id, the suite's own names for its learner and its calibrator."""
    withdraws: list[str] = field(default_factory=list)
    """Run ids and fingerprints whose stored results this run shows to be wrong."""
    shared_pass: SharedPass | None = None

    @property
    def label(self) -> str:
        return f"{self.run.dataset} {self.run.learner} seed {self.run.seed}"

    def records(self, suite: str, asked: str = "") -> list[Record]:
        members = (Membership(suite, score.id, asked, self.labels.get(score.id, {})) for score in self.scores)
        return [self.run, *self.evaluations, *self.scores, *members]

    def check_unedited(self) -> None:
        """A run can wait in a queue for days. Results of edited code must not be stored under the old version."""
        for method in self.methods:
            if method.registry.find(method.name).version != method.version:
                raise UserError(f'"{method.name}" was edited after this run was planned. Run the suite again.')

    def versions(self) -> dict[str, str]:
        return {
            **self.run.versions,
            **{name: version for each in self.evaluations for name, version in each.versions.items()},
            **{f"calibrator:{score.calibrator}": score.version for score in self.scores},
            **{WITHDRAWN + key: "1" for key in self.withdraws},
        }


@dataclass(frozen=True)
class Surroundings:
    """What planning may look at, besides the suite."""

    data_root: Path
    stored: Sequence[StoreEntry] = ()
    is_dry_run: bool = True
    """Then files are read only where that can change an id."""
    watch: Watch = unwatched


@dataclass(frozen=True)
class Plan:
    name: str
    kind: str
    folder: Path
    """The suite's own, where users' modules and data paths are looked for."""
    runs: list[PlannedRun]
    missing_data: str
    """What the data root lacks, and how to get it. Empty if it lacks nothing."""


def check_plan_size(*axes: int) -> None:
    if math.prod(axes) > MOST_SCORES:
        raise UserError(f"It expands into more than {MOST_SCORES:,} results. Split it into several suites.")
