"""What is left to do of a plan, given the database and the checkpoints."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tood_bench.errors import UserError
from tood_bench.records import Progress, Record, Replacement
from tood_bench.runs.folder import RunFolder
from tood_bench.runs.planned import Plan, PlannedRun
from tood_bench.store import Store
from tood_bench.store.database import OTHER_WEIGHTS
from tood_bench.store.writing import first_difference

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
SECONDS_BETWEEN_EVENTS = 0.25


@dataclass(frozen=True)
class RunOptions:
    """How a command wants its runs done. None of it is part of an identity."""

    seconds_between_saves: float = 60.0
    may_capture: bool = True
    may_replace: bool = False
    """Whether a training that gives other weights may take the place of finished results."""
    tensorboard: bool = False


@dataclass
class PendingRun:
    planned: PlannedRun
    folder: RunFolder
    steps: set[tuple[str, int]]
    """The evaluations and scores that the database lacks, by id and checkpoint."""
    known: Progress | None
    """The training that the database's rows came from."""
    has_finished: bool = False
    """Whether any of those rows make a finished result."""
    options: RunOptions = field(default_factory=RunOptions)
    duplicates: dict[str, dict[str, int]] = field(default_factory=dict)
    """By evaluation, what the check before training counted."""
    device_bytes: int = 0
    """About how much of a GPU's memory it needs, if the check has estimated that."""
    pass_images: int = 0
    """Those of its shared pass, if it is the first run to make that."""
    token: str = field(default_factory=lambda: secrets.token_hex(16))

    @property
    def kept_tasks(self) -> int:
        return self.folder.kept_tasks(self.planned.run.tasks)

    @property
    def images_to_train(self) -> int:
        return sum(self.planned.task_images[self.kept_tasks :]) if self.steps else 0

    def heading(self, progress: Progress) -> list[Record]:
        """What a post starts with. A training that may not replace finished results is dropped, and refused."""
        parting = first_difference(self.known.weights, progress.weights) if self.known else None
        if parting is not None and self.has_finished and not self.options.may_replace:
            for task in range(parting, self.planned.run.tasks):
                self.folder.checkpoint(task).unlink(missing_ok=True)
            raise UserError(OTHER_WEIGHTS)
        return [progress, Replacement(progress.run_id)] if self.options.may_replace else [progress]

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
        if self.planned.shared_pass:
            return self.images_to_train + FORWARD_COST * self.pass_images
        return self.images_to_train + sum(map(self.checkpoint_work, range(self.planned.run.tasks)))


def pending_runs(plan: Plan, results: Path, store: Store | None) -> list[PendingRun]:
    stored, entries = (store.finished_steps(), store.entries()) if store else (set(), [])
    progress = {entry.run.id: entry.progress for entry in entries}
    finished = {entry.run.id for entry in entries if entry.scored_checkpoints == entry.run.tasks}
    listed = [
        PendingRun(each, RunFolder(results, own), steps_of(each) - stored, progress.get(own), own in finished)
        for each in plan.runs
        for own in [each.run.id]
    ]
    first = {each.planned.shared_pass: each for each in reversed(listed) if each.steps}
    for shared, each in first.items():
        each.pass_images = shared.images if shared else 0
    return listed


def steps_of(planned: PlannedRun) -> set[tuple[str, int]]:
    owners = [each.id for each in planned.evaluations] + [each.id for each in planned.scores]
    return {(owner, checkpoint) for owner in owners for checkpoint in range(planned.run.tasks)}
