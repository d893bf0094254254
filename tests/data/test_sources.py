from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from data.made_roots import encoded, noise, write
from PIL import Image
from torchvision.transforms import ColorJitter, Compose, RandomHorizontalFlip, RandomResizedCrop
from torchvision.transforms.functional import to_tensor

from tood_bench.data import sources
from tood_bench.data.augment import crop, draw_crops
from tood_bench.data.cache import CacheEntry
from tood_bench.data.contents import survey
from tood_bench.data.decoding import ImageFormat
from tood_bench.data.listing import read_folder
from tood_bench.data.resized_crops import augmented, canvas_side, drawn_crops
from tood_bench.data.sources import ImageRows
from tood_bench.data.streaming import open_source
from tood_bench.errors import UserError

CPU = torch.device("cpu")
CACHED = ImageFormat(16, False, (0.5, 0.4, 0.3), (0.2, 0.25, 0.5), "crop_flip")
STREAMED = replace(CACHED, augmentation="imagenet")
ROWS = [np.array([3, 0, 3]), np.array([5]), np.array([1, 2, 4])]


@pytest.fixture
def listing(tmp_path):
    return read_folder("set", write(tmp_path / "set", {f"{n}.jpg": encoded(noise(n, 30, 20)) for n in range(6)}), None)


def source_of(listing, format):
    entry = CacheEntry(listing, survey(listing).digest, None if format.is_streamed else format)
    entry.fill(lambda _: None)
    return closing(open_source(entry, format, CPU))


def images(source, seed=None):
    return torch.cat(list(source.batches(ROWS, None if seed is None else np.random.default_rng(seed))))


def test_crops_take_every_offset_and_half_are_mirrored():
    lines = draw_crops(4000, 32, np.random.default_rng(0))
    is_mirrored = lines[:, 1, 0] > lines[:, 1, -1]
    assert {tuple(corner) for corner in lines.min(axis=2)} == {(top, left) for top in range(9) for left in range(9)}
    assert is_mirrored.mean() == pytest.approx(0.5, abs=0.03)
    assert (np.diff(lines[:, 0]) == 1).all()


def test_a_crop_is_padding_with_black_then_a_window_then_a_flip():
    random = np.random.default_rng(0)
    pixels = torch.from_numpy(random.integers(1, 256, size=(20, 8, 8, 3), dtype=np.uint8))
    lines = draw_crops(20, 8, random)
    for image, (rows, columns), cropped in zip(pixels, lines, crop(pixels, torch.from_numpy(lines)), strict=True):
        window = F.pad(image, (0, 0, 4, 4, 4, 4))[rows[0] :, columns.min() :][:8, :8]
        assert cropped.equal(window.flip(1) if columns[0] > columns[-1] else window)


def test_cropping_a_normalised_batch_pads_with_black_too(listing):
    lines = torch.from_numpy(draw_crops(3, 16, np.random.default_rng(0)))
    with source_of(listing, CACHED) as source:
        (pixels,) = source.pixels([(ROWS[0], None)])
        assert source.crop_again(source.normalise(pixels), lines).equal(source.normalise(crop(pixels, lines)))


@pytest.mark.parametrize("format", [CACHED, STREAMED], ids=["cached", "streamed"])
def test_augmentation_follows_its_stream_and_leaves_torchs_alone(listing, format):
    state = torch.get_rng_state()
    with source_of(listing, format) as source:
        first = images(source, 1)
        assert first.equal(images(source, 1))
        assert not first.equal(images(source, 2))
        assert not first[0].equal(first[2]), "an image that comes twice is augmented twice"
    assert torch.get_rng_state().equal(state)


def test_no_augmentation_means_none(listing):
    with source_of(listing, replace(CACHED, augmentation="none")) as source:
        assert images(source, 1).equal(images(source))


def test_a_set_too_large_for_memory_gives_the_same_batches(listing, monkeypatch):
    with source_of(listing, CACHED) as resident:
        monkeypatch.setattr(sources, "LARGEST_RESIDENT_BYTES", 0)
        with source_of(listing, CACHED) as mapped:
            assert mapped.resident is None
            assert images(mapped, 1).equal(images(resident, 1))


@pytest.mark.parametrize("is_cropped", [False, True])
def test_unaugmented_streaming_equals_the_cache(listing, is_cropped):
    cached, streamed = (source_of(listing, replace(each, is_cropped=is_cropped)) for each in (CACHED, STREAMED))
    with cached as one, streamed as other:
        assert images(one).equal(images(other))


def test_streaming_depends_neither_on_threads_nor_on_the_budget(listing, monkeypatch):
    def streamed(threads, gigabytes):
        monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
        monkeypatch.setenv("TOOD_BENCH_DECODED_GB", gigabytes)
        with source_of(listing, STREAMED) as source:
            first = images(source, 1)
            assert source.kept_bytes <= float(gigabytes) * 1e9
            assert images(source, 1).equal(first)
            return first, len(source.kept)

    (plenty, all_kept), (little, few_kept) = streamed(1, "1"), streamed(3, "0.000002")
    assert plenty.equal(little)
    assert all_kept > few_kept


def test_an_image_is_decoded_once_for_a_task(listing):
    with source_of(listing, STREAMED) as source:
        first = images(source, 1)
        for file in listing.files():
            Path(file).unlink()
        assert images(source, 1).equal(first)
        source.forget()
        with pytest.raises(UserError, match="cannot be read"):
            images(source, 1)


@pytest.mark.parametrize("shape", [(60, 73), (20, 25), (300, 200)], ids=["shrunk", "enlarged", "beyond the canvas"])
def test_batched_crops_and_jitter_follow_torchvision(shape):
    smooth = [
        Image.fromarray(np.random.default_rng(seed).integers(256, size=(9, 9, 3), dtype=np.uint8)) for seed in range(40)
    ]
    pictures = [each.resize(shape, Image.Resampling.BICUBIC) for each in smooth]
    drawn = drawn_crops([np.asarray(each) for each in pictures], 32, seed=5)
    ours = augmented({name: torch.from_numpy(each) for name, each in drawn.items()}, 32)
    recipe = Compose([RandomResizedCrop(32), RandomHorizontalFlip(), ColorJitter(0.4, 0.4, 0.4, 0.1)])
    torch.manual_seed(5)
    of_floats = torch.stack([255 * recipe(to_tensor(each)).permute(1, 2, 0) for each in pictures])
    torch.manual_seed(5)
    of_pillow = torch.from_numpy(np.stack([recipe(each) for each in pictures]))
    assert (ours - of_floats).abs().max() < (0.05 if max(shape) <= canvas_side(32) else 4)
    assert (ours - of_pillow).abs().mean() < 2.5


@pytest.mark.parametrize("format", [CACHED, STREAMED], ids=["cached", "streamed"])
def test_augmented_rows_do_not_depend_on_their_batch(listing, format):
    with source_of(listing, format) as source:
        rows = ImageRows(source, np.arange(6), augment_seed=1)
        (whole,) = rows.batches(6)
        assert torch.cat(list(rows.take(np.array([4, 1, 2])).batches(2))).equal(whole[[4, 1, 2]])


def test_an_image_damaged_during_streaming_is_named(listing):
    with source_of(listing, STREAMED) as source:
        write(listing.folder, {"5.jpg": encoded(noise(5))[:-30]})
        with pytest.raises(UserError, match=f"^{listing.folder}/5.jpg cannot be read"):
            images(source, 1)


def test_reading_in_the_middle_of_a_streamed_epoch_leaves_the_epoch_whole(listing):
    rows = list(np.arange(6).reshape(3, 2))
    with source_of(listing, STREAMED) as source:
        alone, interrupted = list(source.batches(rows)), []
        for batch in source.batches(rows):
            assert next(source.batches(rows[:1])).equal(alone[0])
            interrupted.append(batch)
    assert torch.cat(interrupted).equal(torch.cat(alone))
