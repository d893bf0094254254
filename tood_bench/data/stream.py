"""The order in which classes arrive. Past this point, a class is known by its logit column alone."""

from dataclasses import dataclass

import numpy as np

from tood_bench.data.settings import DatasetSettings
from tood_bench.errors import UserError
from tood_bench.outputs import Integers


@dataclass(frozen=True)
class Stream:
    order: tuple[int, ...]
    """The dataset's label of each logit column."""
    sizes: tuple[int, ...]
    """The number of classes in each task."""

    @classmethod
    def of(cls, settings: DatasetSettings, classes: int, tasks: int, seed: int) -> "Stream":
        return cls(_order(settings, classes, seed), _sizes(classes, tasks, settings.first_task))

    @property
    def tasks(self) -> int:
        return len(self.sizes)

    def seen(self, checkpoint: int) -> int:
        """The number of classes up to and including a task."""
        return sum(self.sizes[: checkpoint + 1])

    def task_of_class(self, checkpoint: int | None = None) -> Integers:
        sizes = self.sizes if checkpoint is None else self.sizes[: checkpoint + 1]
        return np.repeat(np.arange(len(sizes)), sizes)

    def columns(self, labels: Integers) -> Integers:
        return np.argsort(self.order)[labels]


def _order(settings: DatasetSettings, classes: int, seed: int) -> tuple[int, ...]:
    order = settings.class_order
    if order == "label":
        return tuple(range(classes))
    if isinstance(order, list):
        if sorted(order) != list(range(classes)):
            raise UserError(f"class_order must name each label from 0 to {classes - 1} once.")
        return tuple(order)
    if order != "shuffled" and order >= 2**32:
        raise UserError(f"class_order cannot be {order}: a number to shuffle by is below {2**32}.")
    # NumPy's legacy generator, so that 1993 gives the order that iCaRL's successors use.
    return tuple(np.random.RandomState(seed if order == "shuffled" else order).permutation(classes).tolist())


def _sizes(classes: int, tasks: int, first: int | None) -> tuple[int, ...]:
    if first is None:
        if classes % tasks:
            fitting = ", ".join(str(count) for count in range(1, classes + 1) if classes % count == 0)
            raise UserError(f"{classes} classes do not divide into {tasks} tasks. Choose {fitting}, or set first_task.")
        return (classes // tasks,) * tasks
    if tasks < 2 or first >= classes or (classes - first) % (tasks - 1):
        raise UserError(f"After a first task of {first}, {classes} classes do not divide into {tasks - 1} more tasks.")
    return (first, *[(classes - first) // (tasks - 1)] * (tasks - 1))
