"""The one forward pass: each image set's features at a checkpoint, computed once."""

import hashlib
import io
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from tood_bench.continual.training import Checkpoint
from tood_bench.data.listing import Listing
from tood_bench.data.sources import ImageRows
from tood_bench.errors import UserError
from tood_bench.files import write_atomically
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
        path = self.folder / f"{self.checkpoint.number}-{key}.npy"
        try:
            return np.load(path)
        except (FileNotFoundError, ValueError, EOFError):
            features, content = self._forward(listing, images), io.BytesIO()
            np.save(content, features)
            write_atomically(path, content.getvalue())
            return features

    @torch.inference_mode()
    def _forward(self, listing: Listing, images: ImageRows) -> Floats:
        # Filled in place: thousands of small results between large activations would fragment the heap.
        features = torch.empty(len(images.rows), self.network.backbone.width, device=images.source.device)
        size = images.source.forward_batch
        for part, batch in zip(features.split(size), images.batches(size), strict=True):
            part.copy_(self.network.features(batch))
            self.advance(len(batch))
        if not features.isfinite().all():
            raise UserError(f"Checkpoint {self.checkpoint.number} gives NaN or infinite features on {listing.name}.")
        return features.cpu().numpy()
