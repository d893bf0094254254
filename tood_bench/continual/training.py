"""Takes a run from one checkpoint to the next.

Every task starts from the file that the previous one left, so a resumed run takes the same path as an unbroken one.
"""

import time
from dataclasses import asdict, dataclass, replace
from typing import Any

import torch

from tood_bench.continual.config import RunConfig
from tood_bench.data.sources import ImageSource
from tood_bench.errors import UserError
from tood_bench.learners.base import Learner, TrainingData
from tood_bench.learners.loop import TaskTraining
from tood_bench.networks.network import Network
from tood_bench.records import Progress
from tood_bench.runs.checkpoints import (
    DamagedCheckpoint,
    check_restorable,
    read_checkpoint,
    save_checkpoint,
    state_digest,
)
from tood_bench.runs.pending import Event, Listener, PendingRun
from tood_bench.runs.progress import continued_on, first_progress, now
from tood_bench.seeds import derived_seed


@dataclass(frozen=True)
class Checkpoint:
    """A learner as a task left it."""

    learner: Learner
    progress: Progress

    @property
    def number(self) -> int:
        return self.progress.trained_tasks - 1


def new_learner(config: RunConfig, source: ImageSource, precision: str) -> Learner:
    dataset, format = config.dataset, config.dataset.format
    torch.manual_seed(derived_seed(config.seed, "initial weights"))
    backbone = config.backbone.method.load()(config.backbone.settings, format.size)
    network = Network(backbone, dataset.classes, format.mean, format.std, precision).to(source.device)
    data = TrainingData(source, config.stream.columns(dataset.train.labels), config.stream.task_of_class())
    return config.learner.method.load()(config.learner.settings, config.training, network, data)


def learner_state(learner: Learner) -> dict[str, Any]:
    network, own = learner.network.state_dict(), learner.state()
    live = {tensor.untyped_storage().data_ptr() for tensor in network.values()}
    for name, value in own.items():
        check_restorable(value, f"self.{name}", live)
    return {"network": network, "learner": own}


class Trainer:
    def __init__(self, pending: PendingRun, source: ImageSource, listen: Listener) -> None:
        self.pending, self.source, self.listen = pending, source, listen
        self.config: RunConfig = pending.planned.config
        self.folder = pending.folder

    def checkpoint(self, task: int) -> Checkpoint:
        """The kept checkpoint, or a newly trained one. All earlier ones must be sound."""
        try:
            return self.restore(task)
        except DamagedCheckpoint as error:
            self.listen(Event(note=f"{error}, so training goes on from the checkpoint before it."))
        except FileNotFoundError:
            pass
        for stale in range(task, self.config.stream.tasks):
            self.folder.checkpoint(stale).unlink(missing_ok=True)
        self._train(task)
        return self.restore(task)

    def restore(self, task: int) -> Checkpoint:
        state = read_checkpoint(self.folder.checkpoint(task), self.source.device)
        progress = Progress(**state["progress"])
        learner = new_learner(self.config, self.source, progress.precision)
        learner.task = learner.data.task(task)
        learner.network.seen = learner.task.seen
        _load(learner, state)
        return Checkpoint(learner, progress)

    def _train(self, task: int) -> None:
        before = self.restore(task - 1) if task else None
        unfinished = self._unfinished(before.progress.weights if before else [])
        progress = (
            before.progress if before else first_progress(self.pending, self.config.precision, self.source.device)
        )
        progress = continued_on(Progress(**unfinished["progress"]) if unfinished else progress, self.source.device)
        learner = before.learner if before else new_learner(self.config, self.source, progress.precision)
        if not before and not unfinished:
            learner.network.backbone.load_pretrained()

        clock = saved_at = time.monotonic()
        training, epochs = TaskTraining(learner, task, self.config.seed), self.config.training.epochs
        if unfinished:
            _load(learner, unfinished)
            _load_optimizer(training.optimizer, unfinished["optimizer"])
        first_epoch, images = unfinished["epochs"] if unfinished else 0, progress.train_images
        if first_epoch:
            self.listen(Event(kept_work=self.pending.planned.task_images[task] * first_epoch / epochs))

        def so_far() -> Progress:
            return replace(
                progress, train_seconds=progress.train_seconds + time.monotonic() - clock, train_images=images
            )

        for epoch in range(first_epoch, epochs):
            self.listen(Event(stage=f"task {task + 1}/{self.config.stream.tasks}, epoch {epoch + 1}/{epochs}"))
            for count in training.epoch(epoch):
                images += count
                self.listen(Event(work=count))
            if time.monotonic() - saved_at >= self.pending.seconds_between_saves and epoch + 1 < epochs:
                extra = {
                    "optimizer": training.optimizer.state_dict(),
                    "epochs": epoch + 1,
                    "progress": asdict(so_far()),
                }
                save_checkpoint(self.folder.unfinished_task, learner_state(learner) | extra)
                saved_at = time.monotonic()
        training.finish()
        self._save(learner, so_far())

    def _unfinished(self, weights: list[str]) -> dict[str, Any] | None:
        """The state saved within the task that follows these checkpoints, if there is one."""
        try:
            state = read_checkpoint(self.folder.unfinished_task, self.source.device)
        except FileNotFoundError:
            return None
        except DamagedCheckpoint as error:
            self.listen(Event(note=f"{error}, so its task starts again."))
            return None
        return state if state["progress"]["weights"] == weights else None

    def _save(self, learner: Learner, progress: Progress) -> None:
        state, trained = learner_state(learner), progress.trained_tasks + 1
        if not all(values.isfinite().all() for values in state["network"].values()):
            raise UserError(f"The weights went to NaN or infinity in task {trained - 1}. Lower training.lr.")
        finished = now() if trained == self.config.stream.tasks else None
        progress = replace(
            progress, trained_tasks=trained, finished=finished, weights=[*progress.weights, state_digest(state)]
        )
        save_checkpoint(self.folder.checkpoint(trained - 1), state | {"progress": asdict(progress)})
        self.folder.unfinished_task.unlink(missing_ok=True)


def _load(learner: Learner, state: dict[str, Any]) -> None:
    learner.network.load_state_dict(state["network"])
    vars(learner).update(state["learner"])


def _load_optimizer(optimizer: torch.optim.Optimizer, state: dict[str, Any]) -> None:
    optimizer.load_state_dict(state)
    # Files hold contiguous arrays, but a fused step walks a weight and its momentum in memory order.
    for weight, slots in optimizer.state.items():
        for name, value in slots.items():
            if torch.is_tensor(value) and value.shape == weight.shape:
                slots[name] = torch.empty_like(weight).copy_(value)
