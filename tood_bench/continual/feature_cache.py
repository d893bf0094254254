"""A frozen backbone sees each image once. Its features are shared by all tasks, seeds, learners and suites."""

import uuid
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from tood_bench.continual.config import RunConfig
from tood_bench.continual.forward import forwarded
from tood_bench.continual.freshness import contents_of
from tood_bench.data.listing import Listing
from tood_bench.data.sources import ImageRows, ImageSource
from tood_bench.devices import upload
from tood_bench.files import cache_folder, locked, save_arrays, sound_arrays
from tood_bench.networks.network import Network
from tood_bench.outputs import Floats, Integers
from tood_bench.runs.checkpoints import state_digest
from tood_bench.runs.pending import FORWARD_COST, Event, Listener
from tood_bench.settings import digest

_BATCHES_A_FILE = 32
"""The most work that a kill can cost."""


class FeatureCache:
    """Serves one run. Each network and each way of reading images has a folder, where an image goes by its contents."""

    def __init__(self, config: RunConfig, source: ImageSource, listen: Listener) -> None:
        self.config, self.source, self.listen = config, source, listen
        self._folders: dict[str, _Folder] = {}
        self.memo: dict[str, Any] = {}
        """What the run's learner has worked out from the features."""

    def key_of(self, network: Network, precision: str) -> str:
        """All of a network that decides its features."""
        learner = self.config.learner.method
        code = [
            self.config.backbone.identity(),
            repr(network.backbone),
            None if learner.is_builtin else learner.version,
        ]
        weights = state_digest({"backbone": network.backbone.state_dict(), "scaling": network.adapter.state_dict()})
        return digest([code, weights, precision, self.source.device.type])

    def of(self, network: Network, key: str, listing: Listing, images: ImageRows) -> Floats:
        """Of images that are not augmented."""
        format, hashes = images.source.format, contents_of(listing).hashes[images.rows]
        name = digest([key, format.fitting, format.mean, format.std, listing.is_own])
        folder = self._folders.setdefault(name, _Folder(cache_folder() / "features" / name))
        distinct = np.sort(np.unique(hashes, return_index=True)[1])
        absent, size = distinct[folder.lacks(hashes[distinct])], _BATCHES_A_FILE * images.source.forward_batch
        for part in (absent[start : start + size] for start in range(0, len(absent), size)):
            with locked(folder.path / "lock"):  # Another run waits here, and then finds the work done.
                self.listen(Event(kept_work=FORWARD_COST * folder.read_new_files()))
                if len(due := part[folder.lacks(hashes[part])]):
                    folder.add(hashes[due], forwarded(network.frozen(), listing, images.take(due), self._advance))
        return np.stack([folder.features[each] for each in hashes.tolist()])

    def of_training(self, precision: str, network: Network, rows: Integers) -> Tensor:
        images = ImageRows(self.source, rows)
        features = self.of(network, self.key_of(network, precision), self.config.dataset.train, images)
        return upload(features, self.source.device)

    def _advance(self, images: int) -> None:
        self.listen(Event(work=FORWARD_COST * images))


class _Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.features: dict[int, Floats] = {}
        self._read: set[Path] = set()

    def lacks(self, hashes: np.ndarray) -> np.ndarray:
        return np.array([each not in self.features for each in hashes.tolist()], dtype=bool)

    def read_new_files(self) -> int:
        """Gives the number of images gained."""
        known = len(self.features)
        for file in sorted(set(self.path.glob("*.npz")) - self._read):
            if arrays := sound_arrays(file, "hashes", "features"):
                self.features.update(zip(arrays[0].tolist(), arrays[1], strict=True))
                self._read.add(file)
            else:
                file.unlink(missing_ok=True)
        return len(self.features) - known

    def add(self, hashes: np.ndarray, features: Floats) -> None:
        save_arrays(self.path / f"{uuid.uuid4().hex}.npz", hashes=hashes, features=features)
        self.read_new_files()
