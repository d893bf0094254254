"""From an image file to pixels of the network's size."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from tood_bench.data.benchmarks import Augmentation, Channels, Interpolation
from tood_bench.errors import UserError

if TYPE_CHECKING:
    from PIL.Image import Image

_LARGEST_UNMARGINED = 64


@dataclass(frozen=True)
class ImageFormat:
    size: int
    is_cropped: bool
    """Resize the shorter side and take the centre, as OpenOOD does. Otherwise, squash."""
    mean: Channels
    std: Channels
    augmentation: Augmentation
    interpolation: Interpolation = "bilinear"
    crops_training: bool = False
    native_size: int | None = None
    """That of ID images which are enlarged. Larger images go through it, or sharpness would give them away."""

    def for_training(self) -> ImageFormat:
        """Cropping only the test images does not change the weights."""
        return replace(self, is_cropped=self.crops_training)

    @property
    def added_settings(self) -> dict[str, object]:
        """Those that released runs lack, where they are not at their defaults."""
        resizing = {"interpolation": self.interpolation} if self.interpolation != "bilinear" else {}
        return {**resizing, **({"centre_crop": True} if self.crops_training else {})}

    @property
    def shrinking(self) -> dict[str, object]:
        """It changes no ID image, and so no weights."""
        return {"native_size": self.native_size} if self.native_size else {}

    @property
    def fitting(self) -> str:
        """All that decides an image's pixels, as part of a file's name."""
        resizing = "" if self.interpolation == "bilinear" else f"-{self.interpolation}"
        through = f"-from-{self.native_size}" if self.native_size else ""
        return f"{self.size}-{'crop' if self.is_cropped else 'squash'}{resizing}{through}"

    @property
    def is_streamed(self) -> bool:
        """Whether training needs the files themselves, since it crops them before it resizes."""
        return self.augmentation in ("imagenet", "resized_crop")


def open_image(file: str, *, as_shown: bool = True, is_check: bool = False) -> Image:
    """The whole image in RGB: as a viewer shows it, or else as OpenOOD reads it. A broken file is never patched."""
    from PIL import Image, ImageFile, PngImagePlugin

    from tood_bench.data.viewing import shown

    ImageFile.LOAD_TRUNCATED_IMAGES = False  # Some libraries switch it on when they are imported.
    PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # Editors leave megabytes of metadata.
    try:
        with Image.open(file) as image:
            if is_check:
                image.draft(None, (1, 1))
            return shown(image) if as_shown else image.convert("RGB")
    except Exception as error:  # Pillow's decoders raise many kinds on a damaged file.
        raise UserError(f"{file} cannot be read: {error}") from error


def fitted_pixels(image: Image, format: ImageFormat) -> np.ndarray:
    """size × size × 3 bytes."""
    from PIL.Image import Resampling

    image = no_sharper_than_id(image, format)
    size, resampling = format.size, Resampling[format.interpolation.upper()]
    if not format.is_cropped:
        return np.asarray(image.resize((size, size), resampling))
    shorter = size if size <= _LARGEST_UNMARGINED else size * 256 // 224
    width, height = (int(shorter * side / min(image.size)) for side in image.size)
    left, top = round((width - size) / 2), round((height - size) / 2)
    return np.asarray(image.resize((width, height), resampling).crop((left, top, left + size, top + size)))


def no_sharper_than_id(image: Image, format: ImageFormat) -> Image:
    from PIL.Image import fromarray

    if not format.native_size or max(image.size) <= format.native_size:
        return image
    native = replace(format, size=format.native_size, interpolation="bilinear", native_size=None)
    return fromarray(fitted_pixels(image, native))
