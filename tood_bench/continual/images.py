"""The image sets that a run needs, opened once each."""

import torch

from tood_bench.continual.config import EvaluationConfig, RunConfig
from tood_bench.continual.freshness import contents_of
from tood_bench.data.cache import CacheEntry
from tood_bench.data.decoding import ImageFormat
from tood_bench.data.listing import Listing
from tood_bench.data.sources import ImageSource
from tood_bench.data.streaming import open_source

ImageNeed = tuple[Listing, ImageFormat]


def training_images(config: RunConfig) -> ImageNeed:
    return config.dataset.train, config.dataset.format.for_training()


def memory_images(config: RunConfig, evaluation: EvaluationConfig) -> ImageNeed:
    """The set that the calibration memory is drawn from."""
    dataset, calibration = evaluation.dataset, evaluation.calibration
    listing = dataset.val if calibration.source == "held_out" and dataset.val else config.dataset.train
    return listing, dataset.format.for_training() if calibration.augment else dataset.format


def cache_entry(listing: Listing, format: ImageFormat, *, is_tested: bool) -> CacheEntry:
    """Images that are tested at every checkpoint are always decoded, even where training streams its own."""
    return CacheEntry(listing, contents_of(listing).digest, None if format.is_streamed and not is_tested else format)


def needed_images(config: RunConfig) -> list[tuple[Listing, ImageFormat, bool]]:
    """Each set with its format, and whether it is tested."""
    needs = [(*training_images(config), False)]
    for evaluation in config.evaluations:
        parts = [evaluation, *([evaluation.validation] if evaluation.tuned else [])]
        tested = [listing for each in parts for listing in (each.test, *(ood for _, ood in each.dataset.ood))]
        needs += [
            (*memory_images(config, evaluation), False),
            *((each, evaluation.dataset.format, True) for each in tested),
        ]
    return needs


class ImageSources:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._sources: dict[tuple[str, ImageFormat, bool], ImageSource] = {}

    def open(self, listing: Listing, format: ImageFormat, *, is_tested: bool = False) -> ImageSource:
        key = (listing.fingerprint, format, is_tested)
        if key not in self._sources:
            entry = cache_entry(listing, format, is_tested=is_tested)
            entry.fill(lambda _: None)  # Done already, unless this node has a cache of its own, or it is damaged.
            self._sources[key] = open_source(entry, format, self.device)
        return self._sources[key]

    def close(self) -> None:
        for source in self._sources.values():
            source.close()
