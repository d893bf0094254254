"""What is left to do of a plan, given the database and the checkpoints."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tood_bench.records import Progress
from tood_bench.runs.folder import RunFolder
from tood_bench.runs.planned import Plan, PlannedRun
from tood_bench.store import Store

FORWARD_COST = 0.15
"""About what forwarding an image costs, where training on one costs 1. It serves only the time estimate."""


@dataclass(frozen=True)
class Event:
    """What a worker tells the display."""

    work: float = 0.0
    kept_work: float = 0.0
    """Done before a restart, so it says nothing about the present speed."""
    stage: str | None = None
    note: str | None = None
    has_posted: bool = False


Listener = Callable[[Event], None]


@dataclass
class PendingRun:
    planned: PlannedRun
    folder: RunFolder
    steps: set[tuple[str, int]]
    """The evaluations and scores that the database lacks, by id and checkpoint."""
    known: Progress | None
    """The training that the database's rows came from."""
    seconds_between_saves: float = 60.0
    stamps: dict[str, str] = field(default_factory=dict)
    """For each image set's fingerprint, its place in the cache."""
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def kept_tasks(self) -> int:
        return self.folder.kept_tasks(self.planned.run.tasks)

    @property
    def images_to_train(self) -> int:
        return sum(self.planned.task_images[self.kept_tasks :]) if self.steps else 0

    def owners(self, weights: Sequence[str]) -> set[str]:
        """The evaluations and scores that the last of these checkpoints owes. Only its own stored rows count."""
        is_known = self.known is not None and self.known.weights[: len(weights)] == list(weights)
        return {
            owner for owner, step in (self.steps if is_known else steps_of(self.planned)) if step == len(weights) - 1
        }

    def checkpoint_work(self, checkpoint: int) -> float:
        """The cost of evaluating one checkpoint."""
        if all(step != checkpoint for _, step in self.steps):
            return 0.0
        shares = {"train": 0.0, "test": (checkpoint + 1) / self.planned.run.tasks}
        tested = sum(each["size"] * shares.get(each["role"], 1.0) for each in self.planned.evaluations[0].sets)
        return FORWARD_COST * (
            tested + sum(each.settings.get("calibration.memory", 0) for each in self.planned.evaluations)
        )

    @property
    def work(self) -> float:
        return self.images_to_train + sum(map(self.checkpoint_work, range(self.planned.run.tasks)))


def pending_runs(plan: Plan, results: Path, store: Store | None) -> list[PendingRun]:
    finished = store.finished_steps() if store else set()
    progress = {entry.run.id: entry.progress for entry in store.entries()} if store else {}
    return [
        PendingRun(
            planned, RunFolder(results, planned.run.id), steps_of(planned) - finished, progress.get(planned.run.id)
        )
        for planned in plan.runs
    ]


def steps_of(planned: PlannedRun) -> set[tuple[str, int]]:
    owners = [each.id for each in planned.evaluations] + [each.id for each in planned.scores]
    return {(owner, checkpoint) for owner in owners for checkpoint in range(planned.run.tasks)}
