"""The one forward pass: each image set's features at a checkpoint, computed once."""

import hashlib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from tood_bench.continual.forward import forwarded
from tood_bench.continual.freshness import contents_of
from tood_bench.continual.training import Checkpoint
from tood_bench.data.listing import Listing
from tood_bench.data.sources import ImageRows
from tood_bench.errors import located
from tood_bench.files import save_arrays, sound_arrays
from tood_bench.networks.network import Network
from tood_bench.outputs import Floats
from tood_bench.settings import digest

LARGEST_KEPT_BYTES = 2**26
"""On a CPU, a checkpoint's features are kept on disk up to this size, so that a new calibrator takes seconds."""


class Features:
    def __init__(self, checkpoint: Checkpoint, folder: Path | None, advance: Callable[[int], None]) -> None:
        self.checkpoint, self.folder, self.advance = checkpoint, folder, advance
        self._known: dict[str, Floats] = {}

    @cached_property
    def network(self) -> Network:
        return self.checkpoint.learner.network.frozen()

    @cached_property
    def _cache_key(self) -> str:
        assert self.checkpoint.cache
        return self.checkpoint.cache.key_of(self.checkpoint.learner.network, self.checkpoint.progress.precision)

    def of(self, listing: Listing, images: ImageRows) -> Floats:
        rows = hashlib.sha256(images.rows.tobytes()).hexdigest()
        key = digest(
            [
                self.checkpoint.progress.weights[-1],
                listing.fingerprint,
                contents_of(listing).digest,
                repr(images.source.format),
                rows,
                images.augment_seed,
            ]
        )
        if key not in self._known:
            self._known[key] = self._kept(key, listing, images)
        return self._known[key]

    def _kept(self, key: str, listing: Listing, images: ImageRows) -> Floats:
        cache, learner = self.checkpoint.cache, self.checkpoint.learner
        is_augmented = images.augment_seed is not None and images.source.format.augmentation != "none"
        if cache and learner.caches_features and not is_augmented:
            return cache.of(learner.network, self._cache_key, listing, images)
        if self.folder is None:
            return self._forward(listing, images)
        path = self.folder / f"{self.checkpoint.number}-{key}.npz"
        if kept := sound_arrays(path, "features"):
            return kept[0]
        features = self._forward(listing, images)
        save_arrays(path, features=features)
        return features

    def _forward(self, listing: Listing, images: ImageRows) -> Floats:
        with located(f"Checkpoint {self.checkpoint.number}"):
            return forwarded(self.network, listing, images, self.advance)
