import os

import numpy as np
import pytest
import torch
from data.made_roots import encoded, noise, opened, times, write
from PIL import Image, ImageFile
from torchvision import transforms

from tood_bench.data.cache import CacheEntry
from tood_bench.data.contents import survey
from tood_bench.data.decoding import ImageFormat
from tood_bench.data.listing import read_folder
from tood_bench.data.streaming import open_source
from tood_bench.errors import UserError

IMAGENET = (256, 224, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
PUBLISHED = {
    "cifar10": (32, 32, (0.4914, 0.4822, 0.4465), (0.2470, 0.2435, 0.2616)),
    "cifar100": (32, 32, (0.5071, 0.4867, 0.4408), (0.2675, 0.2565, 0.2761)),
    "imagenet200": IMAGENET,
    "imagenet": IMAGENET,
}
SMALL = ImageFormat(8, False, (0, 0, 0), (1, 1, 1), "none")


def entry_of(listing, format=SMALL):
    return CacheEntry(listing, survey(listing).digest, format)


def filled(listing, format=SMALL):
    entry = entry_of(listing, format)
    entry.fill(lambda _: None)
    return entry


@pytest.fixture(scope="module")
def odd_images(tmp_path_factory):
    files = {
        "0 colour.png": encoded(Image.new("RGB", (40, 50), (255, 0, 51)), "PNG"),
        "square.png": encoded(noise(0, 32, 32), "PNG"),
        "wide.jpg": encoded(noise(1, 301, 173)),
        "tall.jpg": encoded(noise(2, 47, 110)),
        "grey.jpg": encoded(noise(3, 28, 28, "L")),
        "cmyk.jpg": encoded(noise(4, 35, 32, "CMYK")),
        "palette.png": encoded(noise(5, 32, 33, "P"), "PNG"),
        "alpha png named.JPEG": encoded(noise(6, 9, 7, "RGBA"), "PNG"),
    }
    return read_folder("odd", write(tmp_path_factory.mktemp("odd"), files), None)


@pytest.mark.parametrize("preprocessing", ["paper", "openood"])
@pytest.mark.parametrize("name", PUBLISHED)
def test_tensors_are_torchvisions(tmp_path, odd_images, name, preprocessing):
    shorter, size, mean, std = PUBLISHED[name]
    if (name, preprocessing) == ("cifar10", "paper"):
        std = (0.2023, 0.1994, 0.2010)
    crop = [transforms.Resize(shorter), transforms.CenterCrop(size)]
    fit = crop if preprocessing == "openood" else [transforms.Resize((size, size))]
    reference = transforms.Compose([*fit, transforms.ToTensor(), transforms.Normalize(mean, std)])
    expected = torch.stack([reference(Image.open(file).convert("RGB")) for file in odd_images.files()])

    format = opened(name, tmp_path, preprocessing=preprocessing).format
    (batch,) = open_source(filled(odd_images, format), format, torch.device("cpu")).batches([np.arange(8)])
    torch.testing.assert_close(batch, expected, rtol=0, atol=2e-6)
    assert batch[0, :, 5, 5].tolist() == pytest.approx((np.array([1, 0, 0.2]) - mean) / std, abs=1e-5)


@pytest.mark.parametrize("format", [SMALL, None], ids=["cached", "streamed"])
def test_bad_images_are_named_and_none_is_skipped(tmp_path, monkeypatch, format):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    jpeg, png = encoded(noise(0, 64, 64)), encoded(noise(0, 64, 64), "PNG")
    bad = {
        "half.jpg": jpeg[: len(jpeg) // 2],
        "nearly.jpg": jpeg[:-20],
        "half.png": png[: len(png) // 2],
        "empty.jpg": b"",
        "page.jpg": b"<html></html>",
        "deep.png": b"\x89PNG",
    }
    entry = entry_of(read_folder("set", write(tmp_path / "set", bad | {"good.jpg": jpeg}), None), format)
    with pytest.raises(UserError) as refusal:
        entry.fill(lambda _: None)
    named = [line.partition(" cannot be read")[0] for line in str(refusal.value).splitlines()]
    assert named == [str(tmp_path / "set" / name) for name in sorted(bad)]
    assert not entry.is_sound
    assert {path.suffix for path in entry.path.parent.iterdir()} <= {".lock", ".hashes"}


def shades(folder, count):
    files = {f"{n:03}.pgm": encoded(Image.new("L", (2, 2), n % 256), "PPM") for n in range(count)}
    return read_folder("set", write(folder, files), None)


@pytest.mark.parametrize("size", [8, 40], ids=["one thread", "several"])
def test_images_are_decoded_once_and_in_order(tmp_path, size):
    entry, decoded = entry_of(shades(tmp_path / "set", 150), ImageFormat(size, False, (0,) * 3, (1,) * 3, "none")), []
    entry.fill(decoded.append)
    entry.fill(decoded.append)
    assert sum(decoded) == 150
    assert entry.read(slice(None))[:, 0, 0, 0].tolist() == list(range(150))


def test_an_edited_image_outside_the_fingerprints_sample_renews_the_cache(tmp_path):
    before = filled(shades(tmp_path / "set", 201))
    Image.new("L", (2, 2), 77).save(tmp_path / "set/001.pgm")
    os.utime(tmp_path / "set/001.pgm", (1, 1))
    after = filled(read_folder("set", tmp_path / "set", None))
    assert after.listing.fingerprint == before.listing.fingerprint
    assert [entry.read(np.array([1]))[0, 0, 0, 0] for entry in (before, after)] == [1, 77]


def test_a_shortened_cache_file_is_sound_again(tmp_path):
    entry = filled(shades(tmp_path / "set", 3))
    os.truncate(entry.path, 100)
    assert filled(entry.listing).read(slice(None))[:, 0, 0, 0].tolist() == [0, 1, 2]


def test_formats_do_not_share_a_cache_file(root):
    variants = [{}, {"preprocessing": "openood"}, {"image_size": 16}]
    datasets = [opened("cifar10", root, **settings) for settings in variants]
    assert len({entry_of(dataset.test, dataset.format).path for dataset in datasets}) == 3


def test_a_read_only_root_serves_and_is_left_as_it_was(tmp_path, root):
    folders = [root, *(path for path in root.rglob("*") if path.is_dir())]
    for folder in folders:
        folder.chmod(0o555)
    try:
        before, dataset = times(root), opened("cifar10", root)
        entry = filled(dataset.train, dataset.format)
        assert (times(root), entry.path.parent, entry.path.stat().st_size) == (before, tmp_path / "cache", 30 * 3072)
    finally:
        for folder in folders:
            folder.chmod(0o755)
