"""The one forward pass: each image set's features at a checkpoint, computed once."""

import hashlib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import torch

from tood_bench.continual.freshness import contents_of
from tood_bench.continual.training import Checkpoint
from tood_bench.data.listing import Listing
from tood_bench.data.sources import ImageRows
from tood_bench.errors import UserError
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
        if self.folder is None:
            return self._forward(listing, images)
        path = self.folder / f"{self.checkpoint.number}-{key}.npz"
        if kept := sound_arrays(path, "features"):
            return kept[0]
        features = self._forward(listing, images)
        save_arrays(path, features=features)
        return features

    @torch.inference_mode()
    def _forward(self, listing: Listing, images: ImageRows) -> Floats:
        size, features = images.source.forward_batch, torch.empty(0)
        for number, batch in enumerate(images.batches(size)):
            part = self.network.features(batch)
            if not number:  # Filled in place: thousands of small results between large maps would fragment the heap.
                features = part.new_empty(len(images.rows), part.shape[1])
            features[number * size : number * size + len(part)] = part
            self.advance(len(batch))
        if not features.isfinite().all():
            raise UserError(f"Checkpoint {self.checkpoint.number} gives NaN or infinite features on {listing.name}.")
        return features.cpu().numpy()
