"""Writing files so that a reader never meets half of one, and locks."""

from __future__ import annotations

import hashlib
import io
import itertools
import os
import sys
import tempfile
import time
import uuid
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from filelock import BaseFileLock

UNFINISHED = ".unfinished"
LEASE_SECONDS = 120.0


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` once it is safely on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{UNFINISHED}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def lock_at(path: Path) -> BaseFileLock:
    """A lock that a dead process does not keep. Where a file system has no `flock`, it lapses unless it is renewed."""
    from filelock import FileLock, SoftFileLease

    path.parent.mkdir(parents=True, exist_ok=True)
    if _has_flock(path.parent):
        return FileLock(path)
    # A lease lapses only for someone who waits, and a file that is no lease never does. Clocks may differ by minutes.
    with suppress(FileNotFoundError):
        if time.time() - path.stat().st_mtime > 5 * LEASE_SECONDS:
            path.unlink()
    return SoftFileLease(path, lease_duration=LEASE_SECONDS)


@contextmanager
def locked(path: Path, on_waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Waits for as long as a living process holds it."""
    from filelock import Timeout

    for attempt in itertools.count():
        with suppress(Timeout):
            lock = lock_at(path)
            lock.acquire(timeout=2 * LEASE_SECONDS if attempt else 0)
            break
        if not attempt:
            on_waiting()
    try:
        yield
    finally:
        lock.release()


def _has_flock(folder: Path) -> bool:
    if sys.platform == "win32":
        return True
    import fcntl

    with tempfile.TemporaryFile(dir=folder) as probe:
        try:
            fcntl.flock(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tood-bench"
    return Path(os.environ.get("TOOD_BENCH_CACHE") or usual).absolute()


def save_arrays(path: Path, **arrays: Any) -> None:
    """For what can be made again. The archive has a checksum for each array."""
    import numpy as np

    content = io.BytesIO()
    np.savez(content, **arrays)
    write_atomically(path, content.getvalue())


def sound_arrays(path: Path, *names: str) -> list[Any] | None:
    """None if the file is absent or damaged."""
    import numpy as np

    try:
        with zipfile.ZipFile(path) as archive:
            return [np.load(io.BytesIO(archive.read(f"{name}.npy"))) for name in names]
    except Exception:  # Damage to an archive's index raises many kinds.
        return None


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
