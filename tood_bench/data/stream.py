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
    def of(cls, settings: DatasetSettings, classes: int, tasks: int, seed: int) -> Stream:
        """Takes an opened dataset's settings, in which a listed `class_order` holds each of its labels once."""
        return cls(_order(settings, classes, seed), _sizes(settings, classes, tasks))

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
        if len(order) != classes or set(order) != set(range(classes)):
            raise UserError(f"class_order must name each label from 0 to {classes - 1} once.")
        return tuple(map(int, order))
    if order != "shuffled" and order >= 2**32:
        raise UserError(f"class_order cannot be {order}: a number to shuffle by is below {2**32}.")
    # NumPy's legacy generator, so that 1993 gives the order that iCaRL's successors use.
    return tuple(np.random.RandomState(seed if order == "shuffled" else order).permutation(classes).tolist())


def _sizes(settings: DatasetSettings, classes: int, tasks: int) -> tuple[int, ...]:
    first = settings.first_task
    if isinstance(settings.tasks, list):
        if first not in (None, settings.tasks[0]):
            raise UserError("tasks lists the size of every task, so leave first_task out.")
        if sum(settings.tasks) != classes:
            raise UserError(
                f"The sizes in tasks come to {sum(settings.tasks)} classes, but there are {classes}. "
                "To leave classes out, list the others in class_order."
            )
        return tuple(settings.tasks)
    if first is None:
        if tasks > classes:
            raise UserError(f"{classes} classes cannot fill {tasks} tasks. Set tasks to {classes} or fewer.")
        return _shared(classes, tasks)
    if not 0 < tasks - 1 <= classes - first:
        raise UserError(f"After a first task of {first}, {classes} classes do not divide into {tasks - 1} more tasks.")
    return (first, *_shared(classes - first, tasks - 1))


def _shared(classes: int, tasks: int) -> tuple[int, ...]:
    """As evenly as can be. The earlier tasks take what is left over."""
    size, left_over = divmod(classes, tasks)
    return tuple(size + (task < left_over) for task in range(tasks))
