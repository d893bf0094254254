"""The one training loop."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from tood_bench.data.augment import upload
from tood_bench.errors import UserError
from tood_bench.learners.base import Batch, Learner
from tood_bench.learners.settings import TrainingSettings
from tood_bench.seeds import derived_seed, random_stream


class TaskTraining:
    """Trains one task. Every epoch seeds its own randomness, so training can resume at any epoch's start."""

    def __init__(self, learner: Learner, number: int, seed: int) -> None:
        self.learner, self.seed, self.settings = learner, seed, learner.training
        learner.task = learner.data.task(number)
        self._reseed("begin task")
        learner.network.zero_grad()
        learner.teacher = learner.make_teacher() if learner.distils and number else None
        learner.network.grow(learner.task.seen)
        self.images = learner.begin_task()
        self.parameters = [weight for weight in learner.network.parameters() if weight.requires_grad]
        self.optimizer = _optimizer(self.parameters, self.settings)

    def epoch(self, epoch: int) -> Iterator[int]:
        """Train, yielding the number of images after each step."""
        total = torch.zeros((), device=self.learner.device)
        for rate, batch in self.batches(epoch):
            total += self.step(batch, rate)
            yield len(batch.labels)
        if not total.isfinite():
            where = f"epoch {epoch + 1} of task {self.learner.task.number}"
            raise UserError(
                f"The loss went to NaN or infinity in {where}. Lower training.lr, or set training.clip_norm."
            )

    def batches(self, epoch: int) -> Iterator[tuple[float, Batch]]:
        """Each step's learning rate and batch."""
        learner, size = self.learner, self.settings.batch_size
        self._reseed("epoch", epoch)
        learner.network.train()
        # A last image on its own joins the batch before it, since batch norm needs two.
        parts = np.split(learner.random.permutation(self.images), range(size, len(self.images) - 1, size))
        steps = [learner.plan(part) for part in parts]
        random = learner.random if all(step.is_augmented for step in steps) else None
        loaded = learner.data.source.batches([step.images for step in steps], random)
        for number, (part, step, images) in enumerate(zip(parts, steps, loaded, strict=True)):
            notes = {name: upload(note, learner.device) for name, note in step.notes.items()}
            rate = learning_rate(self.settings, epoch * len(steps) + number, self.settings.epochs * len(steps))
            yield rate, Batch(images, learner.labels_of(step.images), len(part), notes)

    def step(self, batch: Batch, rate: float) -> Tensor:
        """One update. It never waits for the device."""
        loss = self.learner.loss(batch)
        loss.backward()
        if self.settings.clip_norm:
            is_foreach = self.learner.device.type in ("cpu", "cuda")
            torch.nn.utils.clip_grad_norm_(self.parameters, self.settings.clip_norm, foreach=is_foreach)
        self.optimizer.param_groups[0]["lr"] = rate
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.detach()

    def finish(self) -> None:
        self._reseed("end task")
        self.learner.end_task()

    def _reseed(self, stage: str, *position: int) -> None:
        number = self.learner.task.number
        self.learner.random = random_stream(self.seed, stage, number, *position)
        torch.manual_seed(derived_seed(self.seed, f"{stage} in torch", number, *position))


def learning_rate(settings: TrainingSettings, step: int, steps: int) -> float:
    """The rate at a step of a task. `drops` are shares of the task by now."""
    return settings.lr * settings.drop_factor ** sum(step >= max(1, round(drop * steps)) for drop in settings.drops)


def _optimizer(parameters: list[torch.nn.Parameter], settings: TrainingSettings) -> torch.optim.Optimizer:
    fused = parameters[0].device.type in ("cpu", "cuda")
    if settings.optimizer == "adamw":
        betas = (settings.momentum, 0.999)
        return torch.optim.AdamW(parameters, settings.lr, betas, weight_decay=settings.weight_decay, fused=fused)
    return torch.optim.SGD(parameters, settings.lr, settings.momentum, weight_decay=settings.weight_decay, fused=fused)
