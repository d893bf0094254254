"""Which images a set has: read from an image list or from class folders, never from the pixels."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from tood_bench.errors import UserError, some
from tood_bench.outputs import Integers
from tood_bench.seeds import random_stream

IMAGE_SUFFIXES = (
    *(".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"),
    # Pillow may lack a decoder for some of these. They are then named as unreadable, and not left out in silence.
    *(".avif", ".heic", ".heif", ".jfif", ".jp2", ".jpe", ".jxl", ".pbm", ".pnm"),
)
LARGEST_LIST_BYTES = 2**30
LONGEST_LINE = 4096
FINGERPRINTED_IMAGES = 200

_SEPARATORS = " \t,;|\xa0\ufeff"
_LABELLED = re.compile(rf'(.*[^{_SEPARATORS}])[{_SEPARATORS}]+"?(-?\d{{1,9}})(?:\.0+)?"?')
_HEADER = re.compile(rf'(?i)(image|img|file|path|name|label|class|target|id|[s_"{_SEPARATORS}])+')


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

    def __len__(self) -> int:
        return len(self.labels)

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

    def subset(self, per_label: int | None) -> "Listing":
        """At most so many images of each label. The draw is the same for every run, and smaller ones nest in larger."""
        if per_label is None:
            return self
        shuffled = random_stream(0, "subset").permutation(len(self))
        rows = np.sort(shuffled[rank_within_class(self.labels[shuffled]) < per_label])
        return replace(self, paths=[self.paths[row] for row in rows] if self.paths else [], labels=self.labels[rows])

    def joined(self, other: "Listing") -> "Listing":
        paths = [*self.paths, *(other.paths if other.folder == self.folder else _relative(other, self.folder))]
        if not self.paths or not other.paths:  # One list is missing, and stands in with its size alone.
            paths = []
        official = self.official and other.official and self.official + other.official
        labels = np.concatenate([self.labels, other.labels])
        return Listing(self.name, self.folder, paths, labels, self.listed + other.listed, official)


def rank_within_class(labels: Integers) -> Integers:
    """For each item, how many earlier items share its label."""
    order = np.argsort(labels, kind="stable")
    ranks = np.empty(len(labels), dtype=np.int64)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks


def read_list(name: str, file: Path, folder: Path, *, is_ood: bool, official: int | None = None) -> Listing:
    """Lines of `path label`. An OOD list may leave its labels out."""
    if file.stat().st_size > LARGEST_LIST_BYTES:
        raise UserError(f"{file} is too large for an image list: the limit is 1 GiB.")
    try:
        text = file.read_text(encoding="utf-8-sig").replace("\\", "/")
    except UnicodeDecodeError:
        raise UserError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    line_of: dict[str, int] = {}
    paths: list[str] = []
    labels: list[int] = []
    for number, written in enumerate(text.split("\n"), start=1):
        line = written.strip(_SEPARATORS)
        if not line or (not labels and _HEADER.fullmatch(line)):
            continue
        if len(line) > LONGEST_LINE or "\0" in line:
            raise UserError(f"{file}, line {number}, is not UTF-8 text of at most {LONGEST_LINE:,} characters.")
        match = _LABELLED.fullmatch(line)
        path = (match[1] if match else line).strip('"').removeprefix("./")
        # Only the disk can tell a comment from a name with #, and a title or a third column from a name with no suffix.
        if line[0] == "#" and not _is_file(folder, path):
            continue
        is_labelled = match is not None and match[2][0] != "-"
        if not (is_ood or is_labelled) or not (path.lower().endswith(IMAGE_SUFFIXES) or _is_file(folder, path)):
            wanted = "an image's path, with or without a number" if is_ood else "an image followed by its class number"
            raise UserError(f'{file}, line {number}: "{line[:80]}" is not {wanted}, as in "cat/1.png 3".')
        if (first := line_of.setdefault(os.path.normpath(path), number)) != number:
            raise UserError(f"{file}, line {number}: {path} is already on line {first}.")
        paths.append(path)
        labels.append(int(match[2]) if match and not is_ood else -1)
    if not labels:
        raise UserError(f"{file} lists no images.")
    return Listing(name, folder, paths, np.array(labels), len(labels), official)


def class_names(folder: Path) -> list[str]:
    """The classes of a folder of class folders, in the order of their labels."""
    return sorted(child.name for child in folder.iterdir() if child.is_dir() and not _is_litter(child.name))


def read_folder(name: str, folder: Path, classes: Sequence[str] | None) -> Listing:
    """Every image below the folder. With `classes`, each lies in its class's folder; without, it is OOD."""
    paths = sorted(_images_below(folder, frozenset()))
    if not paths:
        raise UserError(f"{folder} holds no images ({', '.join(IMAGE_SUFFIXES)}).")
    if classes is None:
        return Listing(name, folder, paths, np.full(len(paths), -1), len(paths))
    label_of = {each: label for label, each in enumerate(classes)}
    owners = [path.partition("/")[0] for path in paths]
    if strangers := sorted(set(owners) - set(label_of)):
        raise UserError(f"{folder} has images outside the training set's class folders: {some(strangers)}.")
    return Listing(name, folder, paths, np.array([label_of[owner] for owner in owners]), len(paths))


def _images_below(folder: Path, above: frozenset[Path]) -> list[str]:
    if (real := folder.resolve()) in above:
        raise UserError(f"{folder} is a link to a folder that holds it.")
    found = []
    with os.scandir(folder) as entries:
        for entry in entries:
            if _is_litter(entry.name):
                continue
            if entry.is_dir():
                found += [f"{entry.name}/{path}" for path in _images_below(Path(entry), above | {real})]
            elif entry.name.lower().endswith(IMAGE_SUFFIXES):
                found.append(entry.name)
    return found


def _is_file(folder: Path, path: str) -> bool:
    return os.path.isfile(folder / path)  # noqa: PTH113 - Path.is_file raises on a name that is too long


def _is_litter(name: str) -> bool:
    return name.startswith((".", "__MACOSX"))


def _relative(listing: Listing, folder: Path) -> list[str]:
    detour = Path(os.path.relpath(listing.folder, folder)).as_posix()
    return [path if path.startswith("/") else f"{detour}/{path}" for path in listing.paths]
