"""The floors and the ceiling against which other learners are read."""

import numpy as np

from tood_bench.learners.base import Learner
from tood_bench.learners.exemplars import renewed_exemplars
from tood_bench.learners.settings import JointSettings, ReplaySettings
from tood_bench.outputs import Integers


class Finetune(Learner):
    """The floor: train on each task with nothing against forgetting."""

    is_capturable = True


class Replay(Learner):
    """The floor with a memory: exemplars join each task's images."""

    Settings = ReplaySettings
    is_capturable = True

    def begin_task(self) -> Integers:
        return np.concatenate([self.task.images, self.exemplars])

    def end_task(self) -> None:
        self.exemplars = renewed_exemplars(self, self.settings.selection)


class Joint(Learner):
    """The upper bound: each task goes on training with every image seen so far."""

    Settings = JointSettings
    is_capturable = True

    def begin_task(self) -> Integers:
        return np.flatnonzero(self.data.labels < self.task.seen)
