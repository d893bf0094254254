"""Each image decoded once, into a file of bytes outside the data root."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from tood_bench.data.contents import Advance, in_chunks, short_hash
from tood_bench.data.decoding import ImageFormat, fitted_pixels, open_image
from tood_bench.data.listing import Listing
from tood_bench.errors import UserError
from tood_bench.files import atomic, cache_folder, locked, save_arrays, sound_arrays
from tood_bench.host import usable_cores

_TINY = 32


def damaged_images(listing: Listing, advance: Advance) -> list[str]:
    """What is wrong with each image that does not decode."""
    return [problem for _, problems in _decoded(listing, None, advance) for problem in problems]


@dataclass(frozen=True)
class CacheEntry:
    listing: Listing
    contents: str
    """The digest of the set's files."""
    format: ImageFormat | None
    """None for a streamed set, which is only checked."""

    @property
    def path(self) -> Path:
        stem = f"{self.contents}-{'shown' if self.listing.is_own else 'raw'}"
        if self.format is None:
            return cache_folder() / f"{stem}.checked"
        return cache_folder() / f"{stem}-{self.format.fitting}.rgb"

    @property
    def bytes(self) -> int:
        return 0 if self.format is None else len(self.listing) * self.format.size**2 * 3

    @cached_property
    def pixel_hashes(self) -> np.ndarray:
        """Of each decoded image, as the file has it now."""
        if self.format is None:
            return np.empty(0, np.uint64)
        with self.path.open("rb") as file:
            size = self.bytes // len(self.listing)
            return np.array([short_hash(file.read(size)) for _ in range(len(self.listing))], np.uint64)

    @property
    def is_sound(self) -> bool:
        if not self.path.exists() or self.path.stat().st_size != self.bytes:
            return False
        written = sound_arrays(self.path.with_suffix(".sums"), "hashes")
        return written is not None and np.array_equal(written[0], self.pixel_hashes)

    def fill(self, advance: Advance) -> None:
        """Unless it is there, and undamaged."""
        with locked(self.path.with_suffix(".lock")):
            if self.is_sound:
                return
            vars(self).pop("pixel_hashes", None)
            damaged, hashes = list[str](), list[int]()
            with atomic(self.path) as scratch, scratch.open("wb") as file:
                for images, problems in _decoded(self.listing, self.format, advance):
                    file.writelines(images)
                    damaged += problems
                    hashes += map(short_hash, images)
                self._refuse(damaged)
            save_arrays(self.path.with_suffix(".sums"), hashes=np.array(hashes, np.uint64))

    def read(self, rows: np.ndarray | slice) -> np.ndarray:
        """Mapped anew for each call, so that a large set never stays in memory."""
        assert self.format is not None
        shape = (len(self.listing), self.format.size, self.format.size, 3)
        return np.array(np.memmap(self.path, np.uint8, "r", shape=shape)[rows])

    def _refuse(self, damaged: list[str]) -> None:
        if damaged:
            more = [f"... and {len(damaged) - 10:,} more in {self.listing.name}."] if len(damaged) > 10 else []
            raise UserError("\n".join([*damaged[:10], *more]))


def _decoded(listing: Listing, format: ImageFormat | None, advance: Advance) -> Iterator[tuple[list[bytes], list[str]]]:
    def decode(files: list[str]) -> tuple[list[bytes], list[str]]:
        images, problems = [], []
        for file in files:
            try:
                image = open_image(file, as_shown=listing.is_own, is_check=format is None)
                images += [fitted_pixels(image, format).tobytes()] if format else []
            except UserError as error:
                problems.append(str(error))
        return images, problems

    return in_chunks(decode, listing.files(), 1 if format and format.size <= _TINY else usable_cores(), advance)
