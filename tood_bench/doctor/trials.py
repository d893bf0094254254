"""A paper learner's second task on made-up images, in the shapes of the CIFAR-10 suite."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tood_bench.continual.config import RunConfig
from tood_bench.continual.training import assembled
from tood_bench.data.sources import NoiseImages
from tood_bench.devices import wait_for
from tood_bench.learners.base import Learner, TrainingData
from tood_bench.learners.loop import TaskTraining
from tood_bench.learners.state import learner_state, restored_learner
from tood_bench.runs.checkpoints import checkpoint_bytes, read_checkpoint
from tood_bench.runs.hardware import computing

CPU = torch.device("cpu")
COMPARED_STEPS, COMPARED_BATCH = 6, 4
"""Enough that a recording is made, checked twice, and then trusted."""
COMPARED_RATE = 1e-3
"""At a real rate, rounding would grow from step to step."""
_FIRST_CLASS_SIZE, _CLASS_SIZE = 96, 5000


class Outcome(NamedTuple):
    losses: Tensor
    change: Tensor
    """Of all weights."""
    capture_fault: str | None


class Trial:
    def __init__(self, config: RunConfig, folder: Path) -> None:
        """It ends the first task, untrained and on the CPU, so that every device starts from one state."""
        self.config, self.start = config, folder / config.learner.method.name
        torch.manual_seed(0)
        first = TaskTraining(self._learner(CPU, "float32", config.training.batch_size), 0, config.seed)
        first.finish()
        self.start.write_bytes(checkpoint_bytes(learner_state(first.learner)))

    def steps(self, device: torch.device, precision: str = "float32", *, may_capture: bool = False) -> Outcome:
        with self._second_task(device, precision, COMPARED_BATCH, may_capture) as training:
            before = _weights(training.learner)
            inputs = zip(range(COMPARED_STEPS), training.inputs(0), strict=False)
            losses = torch.stack([training.step(each).clone() for _, each in inputs]).cpu()
            return Outcome(
                losses, _weights(training.learner) - before, training.captured.fault if training.captured else None
            )

    def reference(self) -> Outcome:
        """By the CPU's plainest kernels, which a run does not use."""
        with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
            return self.steps(CPU)

    def speed(self, device: torch.device, precision: str, seconds: float, *, may_capture: bool) -> float:
        """In images a second, at the suite's batch size."""
        with self._second_task(device, precision, self.config.training.batch_size, may_capture) as training:
            counts = (count for epoch in range(len(training.epochs)) for count in training.epoch(epoch))
            for _ in range(1 if device == CPU else COMPARED_STEPS):
                next(counts)
            wait_for(device)
            images, started = 0, time.perf_counter()
            for count in counts:
                images += count
                if time.perf_counter() - started > seconds:
                    break
            wait_for(device)
            return images / (time.perf_counter() - started)

    @contextmanager
    def _second_task(
        self, device: torch.device, precision: str, batch: int, may_capture: bool
    ) -> Iterator[TaskTraining]:
        with computing(device, precision):
            learner = restored_learner(self._learner(device, precision, batch), 0, read_checkpoint(self.start, device))
            yield TaskTraining(learner, 1, self.config.seed, may_capture=may_capture)

    def _learner(self, device: torch.device, precision: str, batch: int) -> Learner:
        config, tasks = self.config, self.config.stream.task_of_class()
        # The first task fills a batch of exemplars, and the second is long enough to time.
        sizes = np.where(tasks == 0, _FIRST_CLASS_SIZE, _CLASS_SIZE)
        data = TrainingData(NoiseImages(config.dataset.format, device), np.repeat(np.arange(len(tasks)), sizes), tasks)
        training = config.training.model_copy(update={"batch_size": batch, "lr": COMPARED_RATE})
        return assembled(config.backbone, config.learner, training, data, precision)


def _weights(learner: Learner) -> Tensor:
    return torch.cat([weight.detach().flatten() for weight in learner.network.parameters()]).cpu()
