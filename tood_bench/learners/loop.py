"""The one training loop."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tood_bench.errors import UserError
from tood_bench.learners.base import Learner
from tood_bench.learners.capture import CapturedUpdate, Recorder, cuda_graph
from tood_bench.learners.schedule import learning_rate
from tood_bench.learners.step import Inputs, Update, stage_training, step_arrays, uploaded
from tood_bench.records import Epoch
from tood_bench.seeds import derived_seed, random_stream

RECORDERS: dict[str, Recorder] = {"cuda": cuda_graph}
"""By the type of device."""


class TaskTraining:
    """Trains one task. Every epoch seeds its own randomness, so training can resume at any epoch's start."""

    def __init__(self, learner: Learner, number: int, seed: int, *, may_capture: bool = True) -> None:
        self.learner, self.seed = learner, seed
        learner.task = learner.data.task(number)
        learner.data.source.forget()
        self._reseed("begin task")
        learner.modules().zero_grad()
        learner.teacher = learner.make_teacher() if learner.distils and number else None
        learner.shape_for(learner.task)
        learner.network.grow(learner.task.seen)
        self.stages = [stage for stage in learner.stages() if len(stage.images)]
        self.epochs = [
            (at, epoch)
            for at, stage in enumerate(self.stages)
            for epoch in range(stage_training(learner, stage).epochs)
        ]
        """The stage of each epoch, and its number within it."""
        self.curve: list[Epoch] = []
        may_capture &= vars(type(learner)).get("is_capturable", False)
        self.recorder = RECORDERS.get(learner.device.type) if may_capture else None
        self.capture_fault: str | None = None
        self.captured: CapturedUpdate | None = None
        self._stage: int | None = None

    def resume(self, done: int, optimizer_state: Mapping[int, Any]) -> None:
        """Go on after so many epochs. The learner's own state has been loaded."""
        self._enter(self.epochs[done - 1][0])
        self.update.load_optimizer_state(optimizer_state)

    def epoch(self, number: int) -> Iterator[int]:
        """Train, yielding the number of images after each step."""
        total, started = torch.zeros((), device=self.learner.device), time.perf_counter()
        steps = images = 0
        for inputs in self.inputs(number):
            total += self.step(inputs)
            count = len(inputs["labels"]) * self.update.has_pixels
            steps, images = steps + 1, images + count
            yield count
        if not total.isfinite():
            where = f"epoch {number + 1} of task {self.learner.task.number}"
            raise UserError(
                f"The loss went to NaN or infinity in {where}. Lower training.lr, or set training.clip_norm."
            )
        if steps:
            speed = images / (time.perf_counter() - started)
            stage, rate = self.epochs[number][0], float(inputs["rate"])
            self.curve.append({"stage": stage, "loss": float(total) / steps, "rate": rate, "speed": round(speed, 1)})
        if self.captured and self.captured.fault:
            self.capture_fault, self.recorder = self.captured.fault, None

    def inputs(self, number: int) -> Iterator[Inputs]:
        """Of each step of an epoch."""
        learner, source, (at, epoch) = self.learner, self.learner.data.source, self.epochs[number]
        stage = self.stages[at]
        if self._stage != at:
            self._reseed("begin stage", at)
            if stage.begin:
                stage.begin()
            self._enter(at)
        if not self.update.parameters:
            return
        if self.captured and number.bit_count() == 1:  # A loss may change with the epoch, but a check costs some steps.
            self.captured.check_again()
        self._reseed("epoch", number)
        learner.modules().train()
        for module in stage.frozen:
            module.eval()
        settings, size = self.update.settings, self.update.settings.batch_size
        # A last image on its own joins the batch before it, since batch norm needs two.
        parts = np.split(learner.random.permutation(stage.images), range(size, len(stage.images) - 1, size))
        steps = [(stage.plan or learner.plan)(part) for part in parts]
        random = learner.random if all(step.is_augmented for step in steps) else None
        draws = source.draws([step.images for step in steps], random)
        rates = (
            learning_rate(settings, epoch * len(steps) + at, settings.epochs * len(steps)) for at in range(len(steps))
        )
        arrays = (
            step_arrays(learner, step.images, len(part), step.notes, rate)
            | (source.indices(draw) if stage.has_pixels else {})
            for part, step, draw, rate in zip(parts, steps, draws, rates, strict=True)
        )
        pixels = source.loaded(draws) if stage.has_pixels else (dict[str, Tensor]() for _ in draws)
        for small, loaded in zip(uploaded(arrays, learner.device), pixels, strict=True):
            yield small | loaded

    def step(self, inputs: Inputs) -> Tensor:
        return (self.captured or self.update)(inputs)

    def finish(self) -> None:
        self.captured = None  # Its memory serves the end of the task.
        self._reseed("end task")
        self.learner.end_task()

    def _enter(self, stage: int) -> None:
        self.learner.modules().zero_grad()
        self._stage, self.update = stage, Update(self.learner, self.stages[stage])
        self.captured = CapturedUpdate(self.update, self.recorder) if self.recorder else None

    def _reseed(self, moment: str, *position: int) -> None:
        number = self.learner.task.number
        self.learner.random = random_stream(self.seed, moment, number, *position)
        torch.manual_seed(derived_seed(self.seed, f"{moment} in torch", number, *position))
