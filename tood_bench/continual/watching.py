"""Tells the display, the database and TensorBoard how a task's epochs go."""

import time
from typing import Any

from tood_bench.learners.loop import TaskTraining
from tood_bench.records import TrainingStep
from tood_bench.runs.pending import SECONDS_BETWEEN_EVENTS, Event, Listener, PendingRun


class EpochWatch:
    def __init__(self, pending: PendingRun, training: TaskTraining, listen: Listener) -> None:
        self.run, self.training, self.listen = pending.planned.run, training, listen
        self.task, self.is_captured = training.learner.task.number, False
        self.board: Any = None
        if pending.options.tensorboard:
            from torch.utils.tensorboard import SummaryWriter

            self.board = SummaryWriter(pending.folder.board)

    def train(self, epoch: int) -> int:
        """Gives the number of images."""
        training, fault = self.training, self.training.capture_fault
        stage = f"task {self.task + 1}/{self.run.tasks}, epoch {epoch + 1}/{len(training.epochs)}"
        if training.curve:
            stage += ", loss {loss:.3g}, rate {rate:.2g}, {speed:,.0f} images/s".format(**training.curve[-1])
        self.listen(Event(stage=stage))
        images, told, told_at = 0, 0, time.monotonic()
        for count in training.epoch(epoch):
            images += count
            if time.monotonic() - told_at > SECONDS_BETWEEN_EVENTS:
                self.listen(Event(work=images - told))
                told, told_at = images, time.monotonic()
        note = f"Task {self.task + 1} goes on with plain steps, since {training.capture_fault}."
        self.listen(Event(work=images - told, note=note if training.capture_fault != fault else None))
        self.is_captured |= bool(training.captured and training.captured.replays)
        if self.board and images:
            for name in ("loss", "rate", "speed"):
                self.board.add_scalar(f"{name}/task {self.task}", dict(training.curve[-1])[name], epoch)
        return images

    def record(self) -> TrainingStep:
        """Once the task has finished."""
        training, watched = self.training, self.training.learner.watched()
        for name, value in watched.items() if self.board else ():
            self.board.add_scalar(f"learner/{name}", value, self.task)
        steps = f"plain, since {training.capture_fault}" if training.capture_fault else None
        steps = steps or ("captured" if self.is_captured else "plain")
        return TrainingStep(self.run.id, self.task, training.curve, {k: float(v) for k, v in watched.items()}, steps)

    def close(self) -> None:
        if self.board:
            self.board.close()
