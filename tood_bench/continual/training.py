"""Takes a run from one checkpoint to the next.

Every task starts from the file that the previous one left, so a resumed run takes the same path as an unbroken one.
"""

import time
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from tood_bench.continual.config import RunConfig
from tood_bench.continual.feature_cache import FeatureCache
from tood_bench.continual.freshness import contents_of
from tood_bench.continual.pretrained_weights import with_pretrained, without_pretrained
from tood_bench.continual.watching import EpochWatch
from tood_bench.data.sources import ImageSource
from tood_bench.errors import UserError
from tood_bench.files import atomic
from tood_bench.learners.base import Learner, TrainingData
from tood_bench.learners.loop import TaskTraining
from tood_bench.learners.settings import TrainingSettings
from tood_bench.learners.state import check_restored, learner_state, load_state, restored_learner, switches
from tood_bench.networks.network import Network
from tood_bench.records import Progress, TrainingStep
from tood_bench.runs.checkpoints import (
    DamagedCheckpoint,
    checkpoint_bytes,
    read_checkpoint,
    save_checkpoint,
    state_digest,
)
from tood_bench.runs.pending import Event, Listener, PendingRun
from tood_bench.runs.progress import continued_on, first_progress, now
from tood_bench.seeds import derived_seed
from tood_bench.suite.methods import ConfiguredMethod


@dataclass(frozen=True)
class Checkpoint:
    """A learner as a task left it."""

    learner: Learner
    progress: Progress
    training: TrainingStep | None = None
    cache: FeatureCache | None = None

    @property
    def number(self) -> int:
        return self.progress.trained_tasks - 1


def new_learner(config: RunConfig, source: ImageSource, precision: str, cache: FeatureCache | None = None) -> Learner:
    torch.manual_seed(derived_seed(config.seed, "initial weights"))
    cached = partial(cache.of_training, precision) if cache else None
    labels = config.stream.columns(config.dataset.train.labels)
    data = TrainingData(source, labels, config.stream.task_of_class(), cached, cache.memo if cache else {})
    return assembled(config.backbone, config.learner, config.training, data, precision)


def assembled(
    backbone: ConfiguredMethod,
    learner: ConfiguredMethod,
    training: TrainingSettings,
    data: TrainingData,
    precision: str,
) -> Learner:
    format = data.source.format
    body = backbone.method.load()(backbone.settings, format.size)
    network = Network(body, len(data.task_of_class), format.mean, format.std, precision)
    return learner.method.load()(learner.settings, training, network, data)


class Trainer:
    def __init__(self, pending: PendingRun, source: ImageSource, listen: Listener) -> None:
        self.pending, self.source, self.listen = pending, source, listen
        self.config: RunConfig = pending.planned.config
        self.folder, self.contents = pending.folder, contents_of(self.config.dataset.train).digest
        self.cache = FeatureCache(self.config, source, listen)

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
        return self._train(task)

    def restore(self, task: int) -> Checkpoint:
        state = self._read(self.folder.checkpoint(task))
        progress = Progress(**state["progress"])
        training = TrainingStep(**state["training"]) if "training" in state else None
        return Checkpoint(self._restored(task, state), progress, training, self.cache)

    def _restored(self, task: int, state: dict[str, Any]) -> Learner:
        fresh = new_learner(self.config, self.source, state["progress"]["precision"], self.cache)
        return restored_learner(fresh, task, with_pretrained(fresh, state))

    def _train(self, task: int) -> Checkpoint:
        self.listen(Event(stage=f"task {task + 1}/{self.config.stream.tasks}"))
        before, device = self.restore(task - 1) if task else None, self.source.device
        unfinished = self._unfinished(before.progress.weights if before else [])
        progress = before.progress if before else first_progress(self.pending, self.config.precision, device)
        progress = continued_on(Progress(**unfinished["progress"]) if unfinished else progress, device)
        learner = before.learner if before else new_learner(self.config, self.source, progress.precision, self.cache)
        if not before:
            learner.network.backbone.load_pretrained()

        clock = saved_at = time.monotonic()
        training = TaskTraining(learner, task, self.config.seed, may_capture=self.pending.options.may_capture)
        done, images, epochs = 0, progress.train_images, len(training.epochs)
        if unfinished:
            done, training.curve = unfinished["epochs"], unfinished.get("curve", [])
            load_state(learner, with_pretrained(learner, unfinished))
            training.resume(done, unfinished["optimizer"]["state"])
            self.listen(Event(kept_work=self.pending.planned.task_images[task] * done / epochs))

        def so_far() -> Progress:
            seconds = progress.train_seconds + time.monotonic() - clock
            return replace(progress, train_seconds=seconds, train_images=images)

        with closing(EpochWatch(self.pending, training, self.listen)) as watch:
            for epoch in range(done, epochs):
                images += watch.train(epoch)
                if time.monotonic() - saved_at >= self.pending.options.seconds_between_saves and epoch + 1 < epochs:
                    place = {"optimizer": {"state": training.update.optimizer_state()}, "epochs": epoch + 1}
                    rest = {"progress": asdict(so_far()), "curve": training.curve, **self._beside(learner)}
                    state = without_pretrained(learner, learner_state(learner))
                    save_checkpoint(self.folder.unfinished_task, state | place | rest)
                    saved_at = time.monotonic()
            training.finish()
            return self._save(learner, so_far(), watch.record())

    def _beside(self, learner: Learner) -> dict[str, Any]:
        """What a checkpoint holds outside the hash of its weights."""
        return {"switches": switches(learner), "images": self.contents}

    def _read(self, path: Path) -> dict[str, Any]:
        state = read_checkpoint(path, self.source.device)
        if state.get("images", self.contents) != self.contents:
            raise DamagedCheckpoint(f"{path} was trained on other images")
        return state

    def _unfinished(self, weights: list[str]) -> dict[str, Any] | None:
        """The state saved within the task that follows these checkpoints, if there is one."""
        try:
            state = self._read(self.folder.unfinished_task)
        except FileNotFoundError:
            return None
        except DamagedCheckpoint as error:
            self.listen(Event(note=f"{error}, so its task starts again."))
            return None
        return state if state["progress"]["weights"] == weights else None

    def _save(self, learner: Learner, progress: Progress, training: TrainingStep) -> Checkpoint:
        state, task = learner_state(learner), progress.trained_tasks
        if not all(values.isfinite().all() for values in learner.modules().state_dict().values()):
            raise UserError(f"The weights went to NaN or infinity in task {task}. Lower training.lr.")
        finished = now() if task + 1 == self.config.stream.tasks else None
        weights = [*progress.weights, state_digest(state)]
        progress = replace(progress, trained_tasks=task + 1, finished=finished, weights=weights)
        rest = {"progress": asdict(progress), "training": asdict(training), **self._beside(learner)}
        # It takes its name only once it has been read back and checked.
        with atomic(self.folder.checkpoint(task)) as scratch:
            scratch.write_bytes(checkpoint_bytes(without_pretrained(learner, state) | rest))
            restored = self._restored(task, read_checkpoint(scratch, self.source.device))
            check_restored(learner, restored)
        self.folder.unfinished_task.unlink(missing_ok=True)
        return Checkpoint(restored, progress, training, self.cache)
