"""What a suite expands into: one planned run for each training, with the evaluations and scores that come from it."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tood_bench.errors import UserError
from tood_bench.records import Evaluation, Membership, Record, Run, Score
from tood_bench.registry import Method

MOST_SCORES = 100_000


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

    @property
    def label(self) -> str:
        return f"{self.run.dataset} {self.run.learner} seed {self.run.seed}"

    def records(self, suite: str) -> list[Record]:
        return [self.run, *self.evaluations, *self.scores, *(Membership(suite, score.id) for score in self.scores)]

    def check_unedited(self) -> None:
        """A run can wait in a queue for days. Results of edited code must not be stored under the old version."""
        for method in self.methods:
            if method.registry.find(method.name).version != method.version:
                raise UserError(f'"{method.name}" was edited after this run was planned. Run the suite again.')

    def versions(self) -> dict[str, str]:
        return {**self.run.methods, **{f"calibrator:{score.calibrator}": score.version for score in self.scores}}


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
