"""Images that are cropped before they are resized. Each is decoded once for a task, as far as memory allows."""

import os
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from tood_bench.data.cache import CacheEntry
from tood_bench.data.decoding import ImageFormat, fitted_pixels, open_image
from tood_bench.data.listing import Listing
from tood_bench.data.resized_crops import augmented, drawn_crops
from tood_bench.data.sources import CachedImages, Draw, ImageSource
from tood_bench.devices import upload
from tood_bench.errors import UserError
from tood_bench.host import usable_memory

BUDGET_VARIABLE = "TOOD_BENCH_DECODED_GB"
_BATCHES_AHEAD = 2


def decoded_budget() -> float:
    """The bytes of decoded images that all of a command's runs may keep."""
    written = os.environ.get(BUDGET_VARIABLE)
    try:
        return float(written) * 1e9 if written else usable_memory() / 3
    except ValueError:
        raise UserError(f'{BUDGET_VARIABLE} should be a number of gigabytes, not "{written}".') from None


def open_source(entry: CacheEntry, format: ImageFormat, device: torch.device) -> ImageSource:
    return (
        StreamedImages(entry.listing, format, device) if entry.format is None else CachedImages(entry, format, device)
    )


class StreamedImages(ImageSource):
    """The pixels depend neither on the budget nor on the number of threads."""

    def __init__(self, listing: Listing, format: ImageFormat, device: torch.device) -> None:
        super().__init__(format, device)
        self.files, self.budget = listing.files(), decoded_budget()
        self.is_own = listing.is_own
        self.threads = ThreadPoolExecutor(torch.get_num_threads())
        self.forget()

    def forget(self) -> None:
        self.kept: dict[int, np.ndarray] = {}
        self.kept_bytes = 0

    def close(self) -> None:
        self.forget()
        self.threads.shutdown(cancel_futures=True)

    def loaded(self, draws: Sequence[Draw]) -> Iterator[dict[str, Tensor]]:
        for (_, seed), images in zip(draws, self._decoded(draws), strict=True):
            if seed is None:
                arrays = {"pixels": np.stack(list(self.threads.map(self._fitted, images)))}
            else:
                arrays = drawn_crops(images, self.format.size, seed)
            yield {name: upload(array, self.device) for name, array in arrays.items()}

    def assembled(self, inputs: Mapping[str, Tensor]) -> Tensor:
        jitters = self.format.augmentation == "imagenet"
        return inputs["pixels"] if "pixels" in inputs else augmented(inputs, self.format.size, jitters=jitters)

    def _decoded(self, draws: Sequence[Draw]) -> Iterator[list[np.ndarray]]:
        started: deque[list[tuple[int, Future[np.ndarray] | np.ndarray]]] = deque()
        for at, (_, seed) in enumerate(draws):
            for rows, _ in draws[at + len(started) : at + _BATCHES_AHEAD + 1]:
                started.append([(row, self._start(row)) for row in rows.tolist()])
            # Only what is trained on comes round again.
            yield [self._finish(row, image, keeps=seed is not None) for row, image in started.popleft()]

    def _start(self, row: int) -> Future[np.ndarray] | np.ndarray:
        return self.kept[row] if row in self.kept else self.threads.submit(self._read, row)

    def _finish(self, row: int, started: Future[np.ndarray] | np.ndarray, *, keeps: bool) -> np.ndarray:
        image = started.result() if isinstance(started, Future) else started
        if keeps and row not in self.kept and self.kept_bytes + image.nbytes <= self.budget:
            self.kept[row], self.kept_bytes = image, self.kept_bytes + image.nbytes
        return image

    def _read(self, row: int) -> np.ndarray:
        return np.asarray(open_image(self.files[row], as_shown=self.is_own))

    def _fitted(self, image: np.ndarray) -> np.ndarray:
        return fitted_pixels(Image.fromarray(image), self.format)
