"""One step's arrays, each checked as it is taken, and cut to the columns of the classes seen so far."""

from collections.abc import Mapping

import numpy as np

from tood_bench.errors import UserError
from tood_bench.outputs import Floats, Integers

NO_TASK = -1


class StepArrays:
    def __init__(self, arrays: Mapping[str, np.ndarray], checkpoint: int) -> None:
        self.arrays = arrays
        tasks = self.integers("task_of_class", None, NO_TASK, 2**31 - 1)
        self.seen = np.flatnonzero((tasks != NO_TASK) & (tasks <= checkpoint))
        """The saved columns that count."""
        self.task_of_class = tasks[self.seen]
        if 0 not in tasks and tasks.max() > checkpoint:
            raise UserError(f"task_of_class must count the seen tasks from 0 to {checkpoint}, but has {tasks.max()}.")
        if len(np.unique(self.task_of_class)) != checkpoint + 1:
            raise UserError(f"task_of_class must name each of the tasks 0 to {checkpoint}.")
        self.named_tasks = int(tasks.max()) + 1
        # A head may be wider than task_of_class or narrower, as long as it has every seen column.
        self.width = self._numbers("memory_logits", None, None).shape[1]
        if self.width <= self.seen[-1]:
            raise UserError(f"memory_logits has {self.width} columns, where task_of_class has {len(tasks)}.")

    def __contains__(self, key: str) -> bool:
        return key in self.arrays

    def is_set(self, key: str) -> bool:
        flag = self.arrays.get(key, np.array(False))
        if flag.size != 1 or flag.dtype.kind not in "biu":
            raise UserError(f"{key} must be True or False.")
        return bool(flag.item())

    def floats(self, key: str, *shape: int | None) -> Floats:
        return _finite(key, self._numbers(key, *shape))

    def integers(self, key: str, length: int | None, lowest: int, highest: int) -> Integers:
        values = self.floats(key, length)
        if (bad := values[(values != values.round()) | (values < lowest) | (values > highest)]).size:
            span = f" from 0 to {highest}" if lowest == 0 else f" from 0, or {lowest} for none"
            raise UserError(f"{key} must hold whole numbers{span}, but has {bad[0]:g}.")
        return values.astype(np.int64)

    def uncut(self, key: str, rows: int | None = None) -> Floats:
        """With the unseen columns, which may be masked by any value."""
        return self._numbers(key, rows, self.width)

    def seen_columns(self, key: str, rows: int | None = None) -> Floats:
        return self._cut(key, self.uncut(key, rows), axis=1)

    def seen_rows(self, key: str, *row_shape: int | None) -> Floats:
        return self._cut(key, self._numbers(key, self.width, *row_shape), axis=0)

    def saved_columns(self, key: str, length: int) -> Integers:
        return self.integers(key, length, 0, self.width - 1)

    def classes(self, key: str, length: int) -> Integers:
        """Column numbers, counted among the seen columns."""
        columns = self.saved_columns(key, length)
        if (unseen := columns[~np.isin(columns, self.seen)]).size:
            raise UserError(
                f"{key} has column {unseen[0]}, which by task_of_class is not yet seen. Keep to the seen classes."
            )
        return np.searchsorted(self.seen, columns)

    def probabilities(self, key: str, rows: int) -> Floats:
        """Given that the class is a seen one."""
        values = self.seen_columns(key, rows)
        uncut = _finite(key, self.uncut(key, rows))
        if uncut.min() < 0 or np.abs(uncut.sum(axis=1) - 1).max() > 0.02:  # Wide enough for half precision.
            raise UserError(f"{key} must hold rows that are not negative and sum to 1, not logits or logarithms.")
        if not np.delete(uncut, self.seen, axis=1).any():
            return values
        if not values.any(axis=1).all():
            raise UserError(f"{key} has a row that gives nothing to any seen class.")
        return values / values.sum(axis=1, keepdims=True)

    def _cut(self, key: str, array: Floats, axis: int) -> Floats:
        return _finite(key, array if len(self.seen) == self.width else array.take(self.seen, axis))

    def _numbers(self, key: str, *shape: int | None) -> Floats:
        if key not in self.arrays:
            raise UserError(f"{key} is missing.")
        array = self.arrays[key]
        if array.dtype.kind not in "fiu":
            raise UserError(f"{key} must hold numbers, not {array.dtype}.")
        if len(shape) == 1 and array.ndim == 2 and array.shape[1] == 1:
            array = array[:, 0]
        if array.ndim != len(shape) or any(size not in (None, array.shape[at]) for at, size in enumerate(shape)):
            wanted = " × ".join("any" if size is None else str(size) for size in shape)
            raise UserError(f"{key} has the shape {array.shape}, where {wanted} is needed.")
        if not array.size:
            raise UserError(f"{key} is empty.")
        return array if array.dtype in (np.float32, np.float64) else array.astype(np.float64)


def _finite(key: str, array: Floats) -> Floats:
    if not np.isfinite(array).all():
        raise UserError(f"{key} has values that are NaN or infinite.")
    return array
