"""What is in a set's files. Each is hashed once, and again only when its size or its times have changed."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from tood_bench.data.listing import Listing
from tood_bench.errors import some
from tood_bench.files import cache_folder, save_arrays, sound_arrays
from tood_bench.host import usable_cores

Advance = Callable[[int], None]
Watch = Callable[[str, int], Advance]
"""Given what is being done to how many images, shows a bar and gives the function that moves it."""

_IMAGES_AT_ONCE = 64
_CHUNKS_AHEAD = 32
_SMALL_FILE_BYTES = 2**13
_UNSETTLED_NS = 2 * 10**9
"""A file that is this new could change again within one tick of its file system's clock."""


def unwatched(label: str, total: int) -> Advance:
    return lambda _: None


@dataclass(frozen=True, eq=False)
class Contents:
    place: str
    """A hash of where the files are."""
    digest: str
    hashes: np.ndarray
    """Of each file."""
    modified: np.ndarray
    """When each was last written, in nanoseconds."""
    missing: list[str]


def survey(listing: Listing, watch: Watch = unwatched) -> Contents:
    files = listing.files()
    place = hashlib.sha256("\n".join(files).encode(errors="surrogateescape")).hexdigest()[:16]
    path, started, stamps = cache_folder() / f"{place}.hashes", time.time_ns(), file_stamps(files)
    known, hashes = sound_arrays(path, "stamps", "hashes") or (
        np.full_like(stamps, -1),
        np.zeros(len(files), np.uint64),
    )
    is_missing = stamps[:, 0] < 0
    changed = np.flatnonzero((stamps != known).any(axis=1) & ~is_missing)
    if len(changed):
        threads = usable_cores() if stamps[changed, 0].mean() > _SMALL_FILE_BYTES else 1
        advance = watch(f"Hashing {listing.name}", len(changed))
        hashes[changed] = np.concatenate(
            list(in_chunks(_file_hashes, [files[row] for row in changed], threads, advance))
        )
        is_settled = stamps[:, 1:].max(axis=1, keepdims=True) < started - _UNSETTLED_NS
        save_arrays(path, stamps=np.where(is_settled, stamps, -1), hashes=hashes)
    hashes[is_missing] = 0
    digest = hashlib.sha256(hashes.astype("<u8").tobytes()).hexdigest()[:16]
    return Contents(place, digest, hashes, stamps[:, 1], [files[row] for row in np.flatnonzero(is_missing)])


def file_stamps(files: Sequence[str]) -> np.ndarray:
    """Each file's size and times, or -1 if it is missing. Copying can keep the first time, but not the second."""

    def stamp(file: str) -> tuple[int, int, int]:
        try:
            status = os.stat(file)  # noqa: PTH116 - a million Path objects take seconds
        except OSError:
            return -1, -1, -1
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns

    return np.fromiter(map(stamp, files), np.dtype((np.int64, 3)), len(files))


def missing_files(listing: Listing) -> list[str]:
    return [file for file in listing.files() if not os.path.exists(file)]  # noqa: PTH110 - as above


def describe_missing(listing: Listing, missing: list[str]) -> str:
    return f"{listing.name}: {len(missing):,} of {len(listing):,} images are missing: {some(missing, 3)}"


def short_hash(content: bytes | memoryview) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8], "little")


def in_chunks[Done](
    work: Callable[[list[str]], Done], files: list[str], threads: int, advance: Advance
) -> Iterator[Done]:
    """In order. Give tiny files one thread: they spend their time in Python, where threads only contend."""
    chunks = [files[start : start + _IMAGES_AT_ONCE] for start in range(0, len(files), _IMAGES_AT_ONCE)]
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, len(chunks), _CHUNKS_AHEAD):
            some_chunks = chunks[start : start + _CHUNKS_AHEAD]
            yield from pool.map(work, some_chunks)
            advance(sum(map(len, some_chunks)))


def _file_hashes(files: list[str]) -> np.ndarray:
    hashes = np.empty(len(files), np.uint64)
    for row, file in enumerate(files):
        with open(file, "rb") as opened:  # noqa: PTH123 - as above
            hashes[row] = short_hash(opened.read())
    return hashes
