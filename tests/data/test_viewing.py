"""A user's image is read as a viewer shows it."""

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from tood_bench.data.decoding import open_image
from tood_bench.errors import UserError

PIXELS = np.random.default_rng(0).integers(256, size=(6, 9, 3), dtype=np.uint8)
GREY = PIXELS[..., 0]


@pytest.fixture
def read(tmp_path):
    def read(image, suffix="png", as_shown=True, **options):
        image.save(tmp_path / f"image.{suffix}", **options)
        return np.asarray(open_image(str(tmp_path / f"image.{suffix}"), as_shown=as_shown))

    return read


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags


@pytest.mark.parametrize("suffix", ["png", "tiff", "webp"])
@pytest.mark.parametrize("orientation", range(10))
def test_every_orientation(read, tmp_path, suffix, orientation):
    options = {"exif": exif(orientation), **({"lossless": True} if suffix == "webp" else {})}
    read(Image.fromarray(PIXELS), exif=exif(orientation))
    upright = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "image.png")))
    assert np.array_equal(read(Image.fromarray(PIXELS), suffix, **options), upright)


def test_a_benchmarks_image_is_read_as_openood_reads_it(read):
    assert np.array_equal(read(Image.fromarray(PIXELS).convert("RGBA"), as_shown=False, exif=exif(6)), PIXELS)


@pytest.mark.parametrize(
    ("mode", "suffix", "colour", "options", "shown"),
    [
        ("RGBA", "png", (0, 0, 0, 0), {}, [255] * 3),
        ("RGBA", "png", (255, 0, 0, 51), {}, [255, 204, 204]),
        ("LA", "png", (0, 0), {}, [255] * 3),
        ("P", "gif", 0, {"transparency": 0}, [255] * 3),
        ("RGB", "png", (1, 2, 3), {"transparency": (1, 2, 3)}, [255] * 3),
        ("I;16", "png", 7, {"transparency": 7}, [255] * 3),
        ("CMYK", "tiff", (255, 0, 0, 0), {}, [0, 255, 255]),
        ("1", "bmp", 1, {}, [255] * 3),
    ],
)
def test_modes_and_transparency(read, mode, suffix, colour, options, shown):
    assert read(Image.new(mode, (2, 2), colour), suffix, **options)[0, 0].tolist() == shown


@pytest.mark.parametrize(
    ("values", "suffix"),
    [*((GREY * np.uint16(257), each) for each in ("png", "tiff", "pgm")), (GREY / np.float32(255), "tiff")],
)
def test_deep_grey(read, values, suffix):
    assert np.array_equal(read(Image.fromarray(values), suffix)[..., 1], GREY)


def test_values_without_a_white_are_refused(read):
    with pytest.raises(UserError, match="leave the range 0 to 1"):
        read(Image.fromarray(GREY * np.float32(40)), "tiff")


def test_no_metadata_stops_a_valid_image(read):
    text = PngImagePlugin.PngInfo()
    text.add_text("history", "x" * 3_000_000, zip=True)
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for options in ({"pnginfo": text}, {"exif": b"Exif\0\0junk"}, {"icc_profile": b"junk"}, {"icc_profile": srgb}):
        assert np.array_equal(read(Image.fromarray(PIXELS), **options), PIXELS)


def test_a_colour_profile_is_applied(read):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    renamed = srgb.replace("sRGB".encode("utf-16-be"), "Odd.".encode("utf-16-be"))
    swapped = renamed.replace(b"rXYZ", b"____").replace(b"gXYZ", b"rXYZ").replace(b"____", b"gXYZ")
    assert read(Image.new("RGB", (2, 2), (200, 0, 0)), icc_profile=swapped)[0, 0].tolist() == pytest.approx(
        [0, 200, 0], abs=2
    )
