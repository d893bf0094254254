"""Batches of normalised images: what the host prepares, and what the device makes of it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from tood_bench.data.augment import Normaliser, as_input, crop, draw_crops
from tood_bench.data.cache import CacheEntry
from tood_bench.data.decoding import ImageFormat
from tood_bench.devices import upload
from tood_bench.outputs import Integers
from tood_bench.seeds import derived_seed

LARGEST_RESIDENT_BYTES = 2**30

Draw = tuple[Integers, int | None]
"""The rows of a batch, and the seed of its augmentation if it has any."""


class ImageSource(ABC):
    """A batch is `assembled` on the device, from the arrays of `indices` and the tensors of `loaded`."""

    def __init__(self, format: ImageFormat, device: torch.device) -> None:
        self.format, self.device, self.normalise = format, device, Normaliser(format, device)

    def indices(self, draw: Draw) -> dict[str, np.ndarray]:
        """Small arrays, of which many batches' are uploaded at once."""
        return {}

    @abstractmethod
    def loaded(self, draws: Sequence[Draw]) -> Iterator[dict[str, Tensor]]:
        """For each draw, the pixels that are not on the device already."""

    def assembled(self, inputs: Mapping[str, Tensor]) -> Tensor:
        """n × H × W × 3 values from 0 to 255. It does the same for all inputs of one shape."""
        return inputs["pixels"]

    def pixels(self, draws: Sequence[Draw]) -> Iterator[Tensor]:
        for draw, loaded in zip(draws, self.loaded(draws), strict=True):
            yield self.assembled(
                loaded | {name: upload(each, self.device) for name, each in self.indices(draw).items()}
            )

    def draws(self, rows: Sequence[Integers], random: np.random.Generator | None) -> list[Draw]:
        """Given a random stream, the batches are augmented as for training."""
        is_augmented = self.format.augmentation != "none"
        return [(each, int(random.integers(2**63)) if random and is_augmented else None) for each in rows]

    def batches(self, rows: Sequence[Integers], random: np.random.Generator | None = None) -> Iterator[Tensor]:
        """One normalised batch for each array of rows."""
        return map(self.normalise, self.pixels(self.draws(rows, random)))

    def crop_again(self, images: Tensor, lines: Tensor, is_grey: Tensor | bool = False) -> Tensor:
        """Apply `draw_crops` to a normalised batch. All images, or each, can be padded with 0, which is grey."""
        if self.format.augmentation == "none":
            return images
        is_black = ~is_grey[:, None, None, None] if isinstance(is_grey, Tensor) else not is_grey
        return as_input(crop(images.permute(0, 2, 3, 1), lines, self.normalise.black * is_black))

    def forget(self) -> None:  # noqa: B027
        """A new task starts, with other images."""

    def close(self) -> None:  # noqa: B027
        """Stop any threads."""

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

    def indices(self, draw: Draw) -> dict[str, np.ndarray]:
        rows, seed = draw
        if seed is None:
            return {"rows": rows}
        return {"rows": rows, "lines": draw_crops(len(rows), self.format.size, np.random.default_rng(seed))}

    def loaded(self, draws: Sequence[Draw]) -> Iterator[dict[str, Tensor]]:
        for rows, _ in draws:
            yield {"pixels": upload(self.entry.read(rows), self.device)} if self.resident is None else {}

    def assembled(self, inputs: Mapping[str, Tensor]) -> Tensor:
        pixels = inputs["pixels"] if self.resident is None else self.resident.index_select(0, inputs["rows"])
        return crop(pixels, inputs["lines"]) if "lines" in inputs else pixels


class NoiseImages(CachedImages):
    """Made-up images, for checks that need no data. A row always gives the same one."""

    KINDS = 61

    def __init__(self, format: ImageFormat, device: torch.device) -> None:
        ImageSource.__init__(self, format, device)
        random = np.random.default_rng(0)
        noise = random.integers(128, size=(self.KINDS, format.size, format.size, 3), dtype=np.uint8)
        self.resident = upload(noise + random.integers(128, size=(self.KINDS, 1, 1, 3), dtype=np.uint8), device)

    def indices(self, draw: Draw) -> dict[str, np.ndarray]:
        return super().indices((draw[0] % self.KINDS, draw[1]))


@dataclass(frozen=True, eq=False)
class ImageRows:
    """Some images of a source, which come out the same however they are batched or subdivided."""

    source: ImageSource
    rows: Integers
    augment_seed: int | None = None

    def take(self, rows: slice | Integers) -> ImageRows:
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
