"""Batches of normalised images: from the cache, or streamed from disk through worker processes."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from tood_bench.data.augment import Normaliser, crop, draw_crops, upload
from tood_bench.data.cache import CacheEntry
from tood_bench.data.decoding import ImageFormat, fitted_pixels, open_image
from tood_bench.errors import UserError
from tood_bench.outputs import Integers
from tood_bench.seeds import derived_seed

LARGEST_RESIDENT_BYTES = 2**30
MOST_WORKERS = 16

Draw = tuple[Integers, int | None]
"""The rows of a batch, and the seed of its augmentation if it has any."""


class ImageSource(ABC):
    def __init__(self, format: ImageFormat, device: torch.device) -> None:
        self.format, self.device, self.normalise = format, device, Normaliser(format, device)

    @abstractmethod
    def pixels(self, draws: Sequence[Draw]) -> Iterator[Tensor]:
        """For each draw, n × H × W × 3 bytes on the device."""

    def batches(self, rows: Sequence[Integers], random: np.random.Generator | None = None) -> Iterator[Tensor]:
        """One batch for each array of rows. Given a random stream, they are augmented as for training."""
        is_augmented = random is not None and self.format.augmentation != "none"
        draws = [(each, int(random.integers(2**63)) if random and is_augmented else None) for each in rows]
        return map(self.normalise, self.pixels(draws))

    def crop_again(self, images: Tensor, lines: Tensor, is_grey: Tensor | bool = False) -> Tensor:
        """Apply `draw_crops` to a normalised batch. All images, or each, can be padded with 0, which is grey."""
        if self.format.augmentation == "none":
            return images
        is_black = ~is_grey[:, None, None, None] if isinstance(is_grey, Tensor) else not is_grey
        return crop(images.permute(0, 2, 3, 1), lines, self.normalise.black * is_black).permute(0, 3, 1, 2)

    def close(self) -> None:  # noqa: B027
        """Stop any worker processes."""

    @property
    def forward_batch(self) -> int:
        """How many images to forward at once: what fits a CPU's cache, or what fills a GPU."""
        pixels = 2**17 if self.device.type == "cpu" else 2**23
        return min(max(pixels // self.format.size**2, 16), 2048)


class CachedImages(ImageSource):
    def __init__(self, entry: CacheEntry, format: ImageFormat, device: torch.device) -> None:
        super().__init__(format, device)
        self.entry = entry
        fits = entry.bytes <= LARGEST_RESIDENT_BYTES
        self.resident = torch.from_numpy(entry.read(slice(None))).to(device) if fits else None

    def pixels(self, draws: Sequence[Draw]) -> Iterator[Tensor]:
        for rows, seed in draws:
            if self.resident is None:
                pixels = upload(self.entry.read(rows), self.device)
            else:
                pixels = self.resident.index_select(0, upload(rows, self.device))
            if seed is not None:
                lines = draw_crops(len(rows), self.format.size, np.random.default_rng(seed))
                pixels = crop(pixels, upload(lines, self.device))
            yield pixels


class StreamedImages(ImageSource):
    """Each batch carries its own seed, so the pixels do not depend on the number of workers."""

    def __init__(self, files: list[str], format: ImageFormat, device: torch.device) -> None:
        super().__init__(format, device)
        self.reader = _BatchReader(files, format)
        self.idle_loaders: list[Any] = []

    def pixels(self, draws: Sequence[Draw]) -> Iterator[Tensor]:
        # A loader serves one loop at a time, and a learner may read images in the middle of an epoch.
        loader = self.idle_loaders.pop() if self.idle_loaders else self._new_loader()
        loader.sampler[:] = draws
        try:
            for pixels in loader:
                if isinstance(pixels, str):
                    raise UserError(pixels)
                yield pixels.to(self.device)
        finally:
            self.idle_loaders.append(loader)

    def close(self) -> None:
        self.idle_loaders.clear()

    def _new_loader(self) -> Any:
        return DataLoader(
            self.reader,
            batch_size=None,
            sampler=list[Draw](),
            num_workers=min(torch.get_num_threads(), MOST_WORKERS),
            persistent_workers=True,
            generator=torch.Generator(),  # Or starting the workers would draw from the learner's stream.
        )


class _BatchReader(Dataset[Tensor | str]):
    def __init__(self, files: list[str], format: ImageFormat) -> None:
        from torchvision import transforms

        # One array, since forked workers would each end up copying a list of a million strings.
        self.files = np.array([file.encode(errors="surrogateescape") for file in files])
        self.format = format
        jitter = transforms.ColorJitter(0.4, 0.4, 0.4, 0.1)
        self.augment = transforms.Compose(
            [transforms.RandomResizedCrop(format.size), transforms.RandomHorizontalFlip(), jitter]
        )

    def __getitem__(self, draw: Draw) -> Tensor | str:
        rows, seed = draw
        images = (open_image(file.decode(errors="surrogateescape")) for file in self.files[rows])
        try:
            if seed is None:
                pixels = [fitted_pixels(image, self.format.size, self.format.is_cropped) for image in images]
            else:
                torch.default_generator.manual_seed(seed)
                pixels = [np.asarray(self.augment(image)) for image in images]
        except UserError as error:  # Raised here, it would reach the user wrapped in the worker's traceback.
            return str(error)
        return torch.from_numpy(np.stack(pixels))


def open_source(entry: CacheEntry, format: ImageFormat, device: torch.device) -> ImageSource:
    if entry.format is None:
        return StreamedImages(entry.listing.files(), format, device)
    return CachedImages(entry, format, device)


@dataclass(frozen=True, eq=False)
class ImageRows:
    """Some images of a source, which come out the same however they are batched or subdivided."""

    source: ImageSource
    rows: Integers
    augment_seed: int | None = None

    def take(self, rows: slice | Integers) -> "ImageRows":
        return replace(self, rows=self.rows[rows])

    def batches(self, size: int) -> Iterator[Tensor]:
        parts = [self.rows[start : start + size] for start in range(0, len(self.rows), size)]
        if self.augment_seed is None or self.source.format.augmentation == "none":
            yield from self.source.batches(parts)
            return
        for part in parts:
            seeds = [derived_seed(self.augment_seed, "image", int(row)) for row in part]
            singles = self.source.pixels([(part[at : at + 1], seed) for at, seed in enumerate(seeds)])
            yield self.source.normalise(torch.cat(list(singles)))
