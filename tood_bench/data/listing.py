"""Which images a set has: read from an image list or from class folders, never from the pixels."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from tood_bench.data.list_layout import IMAGE_SUFFIXES
from tood_bench.data.lists import parse_list
from tood_bench.errors import UserError, some
from tood_bench.outputs import Integers
from tood_bench.seeds import random_stream

FINGERPRINTED_IMAGES = 200


@dataclass(frozen=True, eq=False)
class Listing:
    name: str
    folder: Path
    paths: Sequence[str]
    """Relative to the folder."""
    labels: Integers
    """As the data gives them. OOD images have -1."""
    listed: int
    """How many there were before any subset was drawn."""
    official: int | None = None
    is_own: bool = False
    """A user's images are read as a viewer shows them, and a benchmark's as OpenOOD reads them."""

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def class_sizes(self) -> Integers:
        return np.bincount(self.labels)

    def files(self) -> list[str]:
        folder = os.path.join(self.folder, "")  # noqa: PTH118 - a million Path objects take seconds
        return [path if path.startswith("/") else folder + path for path in self.paths]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the list and of an even sample of its files, since two roots can differ under one name."""
        hashed = hashlib.sha256("\n".join(self.paths).encode(errors="surrogateescape"))
        hashed.update(self.labels.astype("<i8").tobytes())
        for path in self.paths[:: -(-len(self) // FINGERPRINTED_IMAGES)]:
            try:
                hashed.update((self.folder / path).read_bytes())
            except OSError:  # The check before training names it, with all the others.
                hashed.update(b"missing")
        return hashed.hexdigest()[:16]

    def subset(self, per_label: int | None) -> Listing:
        """At most so many images of each label. The draw is the same for every run, and smaller ones nest in larger."""
        if per_label is None:
            return self
        shuffled = random_stream(0, "subset").permutation(len(self))
        rows = np.sort(shuffled[rank_within_class(self.labels[shuffled]) < per_label])
        return replace(self, paths=[self.paths[row] for row in rows] if self.paths else [], labels=self.labels[rows])

    def joined(self, other: Listing) -> Listing:
        paths = [*self.paths, *(other.paths if other.folder == self.folder else _relative(other, self.folder))]
        if not self.paths or not other.paths:  # One list is missing, and stands in with its size alone.
            paths = []
        official = self.official and other.official and self.official + other.official
        labels = np.concatenate([self.labels, other.labels])
        return replace(self, paths=paths, labels=labels, listed=self.listed + other.listed, official=official)


def rank_within_class(labels: Integers) -> Integers:
    """For each item, how many earlier items share its label."""
    order = np.argsort(labels, kind="stable")
    ranks = np.empty(len(labels), dtype=np.int64)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks


def read_list(name: str, file: Path, folder: Path, *, is_ood: bool, official: int | None = None) -> Listing:
    """A list whose labels are numbers, as a benchmark's are. An OOD list's labels are not read."""
    listed = parse_list(file, folder, is_ood=is_ood)
    if listed.names:
        raise UserError(f'{file} has class names, such as "{listed.names[0]}", where it needs class numbers.')
    return Listing(name, folder, listed.paths, listed.labels, len(listed.paths), official)


def class_names(folder: Path) -> list[str]:
    """The classes of a folder of class folders, in the order of their labels."""
    return sorted(child.name for child in folder.iterdir() if child.is_dir() and not _is_litter(child.name))


def read_folder(name: str, folder: Path, classes: Sequence[str] | None) -> Listing:
    """Every image below the folder. With `classes`, each lies in its class's folder; without, it is OOD."""
    paths = sorted(images_below(folder))
    if not paths:
        raise UserError(f"{folder} holds no images ({', '.join(IMAGE_SUFFIXES)}).")
    if classes is None:
        return Listing(name, folder, paths, np.full(len(paths), -1), len(paths))
    label_of = {each: label for label, each in enumerate(classes)}
    owners = [path.partition("/")[0] for path in paths]
    if strangers := sorted(set(owners) - set(label_of)):
        raise UserError(f"{folder} has images outside the training set's class folders: {some(strangers)}.")
    return Listing(name, folder, paths, np.array([label_of[owner] for owner in owners]), len(paths))


def images_below(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[str]:
    """Relative to the folder, and found as they are asked for."""
    if (real := folder.resolve()) in above:
        raise UserError(f"{folder} is a link to a folder that holds it.")
    with os.scandir(folder) as entries:
        found = sorted((entry.name, entry.is_dir()) for entry in entries if not _is_litter(entry.name))
    for name, is_folder in found:
        if is_folder:
            yield from (f"{name}/{path}" for path in images_below(folder / name, above | {real}))
        elif name.lower().endswith(IMAGE_SUFFIXES):
            yield name


def _is_litter(name: str) -> bool:
    return name.startswith((".", "__MACOSX"))


def _relative(listing: Listing, folder: Path) -> list[str]:
    detour = Path(os.path.relpath(listing.folder, folder)).as_posix()
    return [path if path.startswith("/") else f"{detour}/{path}" for path in listing.paths]
