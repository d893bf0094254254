"""Where a benchmark's images are enlarged, no OOD image is sharper than they are."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tood_bench.data.decoding import fitted_pixels
from tood_bench.recording import SuiteData
from tood_bench.runner.kinds import load_plan

SHARP = Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), dtype=np.uint8))


def planned(suite, *settings):
    return load_plan(suite, list(settings), Path("no data")).runs[0]


@pytest.mark.parametrize("side", [28, 32, 64])
def test_only_a_larger_image_goes_through_the_id_images_size(side):
    image = SHARP.crop((0, 0, side, side))
    small = image.resize((32, 32), Image.Resampling.BILINEAR) if side > 32 else image
    found = fitted_pixels(image, planned("cifar100-vit").config.dataset.format)
    assert np.array_equal(found, small.resize((224, 224), Image.Resampling.BICUBIC))


@pytest.mark.parametrize(
    ("suite", "size", "native"),
    [("cifar10", 32, None), ("cifar10", 16, None), ("cifar10", 64, 32), ("imagenet", 384, None)],
)
def test_a_result_states_it(suite, size, native):
    assert planned(suite, f"datasets.image_size={size}").evaluations[0].settings.get("dataset.native_size") == native


def test_a_users_own_transform_gets_the_shrunk_image():
    settings = ["datasets.image_size=16", "datasets.augmentation=resized_crop"]
    sets = SuiteData("demo", settings=settings, transform=np.asarray).ood()
    assert sets["far_photo_patches"][0][0].shape == (8, 8, 3)
