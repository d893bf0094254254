"""From an image file to pixels of the network's size."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from tood_bench.data.benchmarks import Augmentation, Channels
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

    def for_training(self) -> "ImageFormat":
        """Training always squashes, so that cropping the test images does not change the weights."""
        return replace(self, is_cropped=False)

    @property
    def fitting(self) -> str:
        """All that decides an image's pixels, as part of a file's name."""
        return f"{self.size}-{'crop' if self.is_cropped else 'squash'}"

    @property
    def is_streamed(self) -> bool:
        """Whether training needs the files themselves, since it crops them before it resizes."""
        return self.augmentation == "imagenet"


def open_image(file: str, *, as_shown: bool = True, is_check: bool = False) -> "Image":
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


def fitted_pixels(image: "Image", format: ImageFormat) -> np.ndarray:
    """size × size × 3 bytes."""
    from PIL.Image import Resampling

    size = format.size
    if not format.is_cropped:
        return np.asarray(image.resize((size, size), Resampling.BILINEAR))
    shorter = size if size <= _LARGEST_UNMARGINED else size * 256 // 224
    width, height = (int(shorter * side / min(image.size)) for side in image.size)
    left, top = round((width - size) / 2), round((height - size) / 2)
    return np.asarray(image.resize((width, height), Resampling.BILINEAR).crop((left, top, left + size, top + size)))
