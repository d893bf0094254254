"""What is left to do of a plan, given the database and the checkpoints."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from tood_bench.records import Progress
from tood_bench.runner.folder import RunFolder
from tood_bench.store import Store
from tood_bench.suite.jobs import Job, Plan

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
class Assignment:
    job: Job
    folder: RunFolder
    pending: set[tuple[str, int]]
    """The evaluations and scores that the database lacks, by id and checkpoint."""
    known: Progress | None
    """The training that the database's rows came from."""
    seconds_between_saves: float = 60.0
    stamps: dict[str, str] = field(default_factory=dict)
    """For each image set's fingerprint, its place in the cache."""
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def kept_tasks(self) -> int:
        return self.folder.kept_tasks(self.job.run.tasks)

    @property
    def images_to_train(self) -> int:
        return sum(self.job.task_images[self.kept_tasks :]) if self.pending else 0

    def checkpoint_work(self, checkpoint: int) -> float:
        """The cost of evaluating one checkpoint."""
        if all(step != checkpoint for _, step in self.pending):
            return 0.0
        shares = {"train": 0.0, "test": (checkpoint + 1) / self.job.run.tasks}
        tested = sum(each["size"] * shares.get(each["role"], 1.0) for each in self.job.evaluations[0].sets)
        return FORWARD_COST * (
            tested + sum(each.settings.get("calibration.memory", 0) for each in self.job.evaluations)
        )

    @property
    def work(self) -> float:
        return self.images_to_train + sum(map(self.checkpoint_work, range(self.job.run.tasks)))


def assignments(plan: Plan, results: Path, store: Store | None) -> list[Assignment]:
    finished = store.finished_steps() if store else set()
    progress = {entry.run.id: entry.progress for entry in store.entries()} if store else {}
    return [
        Assignment(job, RunFolder(results, job.run.id), steps_of(job) - finished, progress.get(job.run.id))
        for job in plan.jobs
    ]


def steps_of(job: Job) -> set[tuple[str, int]]:
    owners = [each.id for each in job.evaluations] + [each.id for each in job.scores]
    return {(owner, checkpoint) for owner in owners for checkpoint in range(job.run.tasks)}
