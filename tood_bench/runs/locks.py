"""A run's lock, for commands that must not wait for it."""

from collections.abc import Iterator
from contextlib import contextmanager

from tood_bench.files import lock_at
from tood_bench.runs.folder import RunFolder


@contextmanager
def claimed(folder: RunFolder) -> Iterator[bool]:
    """Hold the lock if it is free, and say whether it was."""
    from filelock import Timeout

    lock = lock_at(folder.lock)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        yield False
        return
    try:
        yield True
    finally:
        lock.release()


def is_in_use(folder: RunFolder) -> bool:
    """The system frees a lock when its process dies, so a killed run never looks alive."""
    if not folder.lock.exists():
        return False
    try:
        with claimed(folder) as is_free:
            return not is_free
    except OSError:  # A folder that we may only read.
        return False
