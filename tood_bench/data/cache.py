"""Each image decoded once, into a file of bytes outside the data root."""

import hashlib
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tood_bench.data.decoding import ImageFormat, fitted_pixels, open_image
from tood_bench.data.listing import Listing
from tood_bench.errors import UserError, some
from tood_bench.files import atomic, write_atomically

if TYPE_CHECKING:
    from filelock import BaseFileLock

_IMAGES_AT_ONCE = 64
_CHUNKS_AHEAD = 32

Advance = Callable[[int], None]


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tood-bench"
    return Path(os.environ.get("TOOD_BENCH_CACHE") or usual).absolute()


def cache_lock(path: Path) -> "BaseFileLock":
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path.with_suffix(".lock"))


def survey(listing: Listing) -> tuple[list[str], str]:
    """The files that are missing, and a stamp that changes when any file does."""
    missing, stamp = [], hashlib.sha256(listing.fingerprint.encode())
    for file in listing.files():
        try:
            status = os.stat(file)  # noqa: PTH116 - a million Path objects take seconds
            stamp.update(b"%d %d," % (status.st_size, status.st_mtime_ns))
        except OSError:
            missing.append(file)
    return missing, stamp.hexdigest()[:16]


def describe_missing(listing: Listing, missing: list[str]) -> str:
    return f"{listing.name}: {len(missing):,} of {len(listing):,} images are missing: {some(missing, 3)}"


def damaged_images(listing: Listing, advance: Advance) -> list[str]:
    """What is wrong with each image that does not decode."""
    return [problem for _, problems in _decoded(listing, None, advance) for problem in problems]


@dataclass(frozen=True)
class CacheEntry:
    listing: Listing
    stamp: str
    format: ImageFormat | None
    """None for a streamed set, which is only checked."""

    @property
    def path(self) -> Path:
        if self.format is None:
            return cache_folder() / f"{self.stamp}.checked"
        return cache_folder() / f"{self.stamp}-{self.format.size}-{'crop' if self.format.is_cropped else 'squash'}.rgb"

    @property
    def bytes(self) -> int:
        return 0 if self.format is None else len(self.listing) * self.format.size**2 * 3

    @property
    def is_filled(self) -> bool:
        return self.path.exists() and self.path.stat().st_size == self.bytes

    def fill(self, advance: Advance) -> None:
        with cache_lock(self.path):
            if self.is_filled:
                return
            if self.format is None:
                self._refuse(damaged_images(self.listing, advance))
                write_atomically(self.path, b"")
                return
            with atomic(self.path) as scratch, scratch.open("wb") as file:
                damaged = []
                for pixels, problems in _decoded(self.listing, self.format, advance):
                    file.write(pixels)
                    damaged += problems
                self._refuse(damaged)

    def read(self, rows: np.ndarray | slice) -> np.ndarray:
        """Mapped anew for each call, so that a large set never stays in memory."""
        assert self.format is not None
        shape = (len(self.listing), self.format.size, self.format.size, 3)
        return np.array(np.memmap(self.path, np.uint8, "r", shape=shape)[rows])

    def _refuse(self, damaged: list[str]) -> None:
        if damaged:
            more = [f"... and {len(damaged) - 10:,} more in {self.listing.name}."] if len(damaged) > 10 else []
            raise UserError("\n".join([*damaged[:10], *more]))


def _decoded(listing: Listing, format: ImageFormat | None, advance: Advance) -> Iterator[tuple[bytes, list[str]]]:
    def decode(files: list[str]) -> tuple[bytes, list[str]]:
        pixels, problems = [], []
        for file in files:
            try:
                image = open_image(file, is_check=format is None)
                pixels.append(fitted_pixels(image, format.size, format.is_cropped).tobytes() if format else b"")
            except UserError as error:
                problems.append(str(error))
        advance(len(files))
        return b"".join(pixels), problems

    files = listing.files()
    chunks = [files[start : start + _IMAGES_AT_ONCE] for start in range(0, len(files), _IMAGES_AT_ONCE)]
    # Tiny files spend their time in Python, where threads only contend.
    with ThreadPoolExecutor(1 if format and format.size <= 32 else usable_cores()) as pool:
        for start in range(0, len(chunks), _CHUNKS_AHEAD):
            yield from pool.map(decode, chunks[start : start + _CHUNKS_AHEAD])


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
