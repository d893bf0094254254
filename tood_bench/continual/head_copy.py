"""Trains a copy of a checkpoint's head for a detector. It reads training images alone, and changes no learner."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from tood_bench.errors import UserError
from tood_bench.learners.base import Batch, Learner, Stage, Step
from tood_bench.learners.loop import TaskTraining
from tood_bench.learners.settings import TrainingSettings
from tood_bench.outputs import Head, HeadLesson, Integers, Labelled
from tood_bench.seeds import derived_seed


class HeadCopies:
    """The calibration memory's images are `withheld`, so one training serves the score and every fold's threshold."""

    def __init__(self, learner: Learner, seed: int, withheld: Integers) -> None:
        self.learner, self.seed, self.withheld = learner, derived_seed(seed, "head copy"), withheld
        self._heads: dict[str, Head] = {}

    def __call__(self, lesson: HeadLesson) -> Head:
        if lesson.key not in self._heads:
            pupil = _Pupil(self.learner, lesson, self.withheld)
            with torch.enable_grad():
                training = TaskTraining(pupil, self.learner.task.number, self.seed)
                for epoch in range(len(training.epochs)):
                    sum(training.epoch(epoch))
            self._heads[lesson.key] = Head(*(each.numpy(force=True) for each in (pupil.head.weight, pupil.head.bias)))
        return self._heads[lesson.key]


class _Pupil(Learner):
    def __init__(self, learner: Learner, lesson: HeadLesson, withheld: Integers) -> None:
        super().__init__(None, TrainingSettings(**lesson.training), learner.network.frozen(), learner.data)
        self.network.seen, self.lesson = learner.task.old, lesson
        old = learner.exemplars[learner.data.labels[learner.exemplars] < learner.task.old]
        self.images, self.exemplars = np.setdiff1d(learner.task.images, withheld), np.setdiff1d(old, withheld)
        if len(self.images) < 2 or (len(old) and not len(self.exemplars)):
            raise UserError("The calibration memory leaves it no images to train its head on. Make that smaller.")
        head = learner.scored_head()
        assert head is not None
        self.head = nn.Linear(head[0].shape[1], len(head[0]))
        self.head.load_state_dict({"weight": head[0], "bias": head[1]})

    def stages(self) -> Sequence[Stage]:
        return [Stage(self.images, frozen=[self.network])]

    def plan(self, images: Integers) -> Step:
        if not len(self.exemplars):
            return Step(images)
        replayed = self.random.choice(self.exemplars, len(images), replace=len(self.exemplars) < len(images))
        return Step(np.concatenate([images, replayed]))

    def loss(self, batch: Batch) -> Tensor:
        new, *replayed = map(Labelled, batch.images.split(batch.fresh), batch.labels.split(batch.fresh), strict=True)
        return self.lesson.loss(
            lambda images: self.head(self.network.features(images)), new, next(iter(replayed), None)
        )
