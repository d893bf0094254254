"""Finds and reads the sets that a suite's dataset entry names."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from tood_bench.data.benchmarks import Benchmark
from tood_bench.data.classes import agreed_labels
from tood_bench.data.listing import Listing, class_names, read_folder, read_list
from tood_bench.data.lists import parse_list
from tood_bench.data.settings import DatasetSettings, OwnOodSet
from tood_bench.errors import UserError, suggestion
from tood_bench.outputs import Group
from tood_bench.settings import spelled


class SetFinder:
    """Reads every list before it complains, so that all mistakes are named at once."""

    def __init__(self, benchmark: Benchmark | None, root: Path, beside: Path) -> None:
        self.benchmark, self.root, self.beside = benchmark, root, beside
        self.missing: list[Path] = []
        self.problems: list[str] = []
        self.has_own = False
        self.class_names: tuple[str, ...] = ()
        """Those that class folders or lists state."""

    def official(self, name: str, *, is_needed: bool = True) -> Listing | None:
        assert self.benchmark is not None
        file, folder = self.root / self.benchmark.list_file(name), self.root / self.benchmark.image_folder(name)
        is_ood, size = name not in self.benchmark.splits, self.benchmark.lists[name]
        if not is_needed:
            return None
        if file.is_file():
            return self._attempt(lambda: read_list(name, file, folder, is_ood=is_ood, official=size))
        self.missing.append(file)
        labels = np.arange(size or 1_300 * self.benchmark.classes) % self.benchmark.classes
        return Listing(name, folder, [], np.full_like(labels, -1) if is_ood else labels, len(labels), size)

    def unused_val(self) -> Listing | None:
        """The benchmark's val images are ID even where a suite does not use them, so they cannot be its OOD data."""
        if self.benchmark and self.has_own and (self.root / self.benchmark.list_file("val")).is_file():
            return self.official("val")
        return None

    def own_splits(self, settings: DatasetSettings) -> dict[str, Listing | None]:
        written = {"train": settings.train, "test": settings.test, "val": settings.val}
        paths = {name: path for name, each in written.items() if each and (path := self._existing(each))}
        folders = {name: path for name, path in paths.items() if path.is_dir()}
        if not folders:
            return {name: _own(each) for name, each in self._listed_splits(paths, settings.images).items()}
        if folders != paths:
            self.problems.append("train, test and val must all be class folders or all be lists, so that labels agree.")
        if "train" not in folders:
            return {}
        self.class_names = tuple(class_names(folders["train"]))
        return {
            name: _own(self._attempt(partial(read_folder, name, path, self.class_names)))
            for name, path in folders.items()
        }

    def ood_sets(self, settings: DatasetSettings) -> list[tuple[Group, Listing]]:
        groups: tuple[Group, ...] = ("near", "far")
        entries = [(group, entry) for group in groups for entry in self._entries(settings, group)]
        if not entries:
            self.problems.append("It has no OOD set. Give near, far or both.")
        found = [(group, listing) for group, entry in entries if (listing := self._ood_set(entry))]
        names = [listing.name for _, listing in found]
        self.problems += [
            f'The OOD set "{name}" is named twice.' for name in sorted(set(names)) if names.count(name) > 1
        ]
        return sorted(found, key=lambda pair: (pair[0] != "near", pair[1].name))

    def val_ood(self, settings: DatasetSettings) -> Listing | None:
        if entry := settings.val_ood or next(iter(self.benchmark.others if self.benchmark else ()), None):
            return self._ood_set(entry)
        self.problems.append("Tuning needs OOD images that no test set holds. Give val_ood: {name: ..., path: ...}.")
        return None

    def raise_problems(self) -> None:
        if self.problems:
            raise UserError("\n".join(self.problems))

    def _entries(self, settings: DatasetSettings, group: Group) -> list[str | OwnOodSet]:
        given = getattr(settings, group)
        return given if given is not None else list(getattr(self.benchmark, group, []))

    def _ood_set(self, entry: str | OwnOodSet) -> Listing | None:
        if isinstance(entry, OwnOodSet):
            return _own(self._own_ood_set(entry))
        known = self.benchmark.ood if self.benchmark else {}
        if (name := spelled(entry, known)) in known:
            return self.official(name)
        hint = suggestion(entry, known) if known else "Give yours as {name: ..., path: ...}."
        self.problems.append(f'"{entry}" is not an OOD set of this dataset. {hint}')
        return None

    def _own_ood_set(self, entry: OwnOodSet) -> Listing | None:
        if not (path := self._existing(entry.path)):
            return None
        if path.is_dir():
            return self._attempt(lambda: read_folder(entry.name, path, None))
        return self._attempt(lambda: read_list(entry.name, path, self._start(path, entry.images), is_ood=True))

    def _listed_splits(self, files: dict[str, Path], images: str | None) -> dict[str, Listing | None]:
        lists = {
            name: listed
            for name, file in files.items()
            if (listed := self._attempt(partial(parse_list, file, self._start(file, images), is_ood=False)))
        }
        if self.problems or not (agreed := self._attempt(lambda: agreed_labels(lists))):
            return {}
        self.class_names, labels = agreed
        return {
            name: Listing(name, self._start(files[name], images), listed.paths, labels[name], len(listed.paths))
            for name, listed in lists.items()
        }

    def _start(self, list_file: Path, images: str | None) -> Path:
        return self._path(images) if images else list_file.parent

    def _existing(self, written: str) -> Path | None:
        path, self.has_own = self._path(written), True
        if path.is_dir() or path.is_file():
            return path
        self.problems.append(f"{path} does not exist. Paths start from the suite's folder.")
        return None

    def _path(self, written: str) -> Path:
        return (self.beside / Path(written.replace("\\", "/")).expanduser()).resolve()

    def _attempt[Read](self, read: Callable[[], Read]) -> Read | None:
        try:
            return read()
        except UserError as error:
            self.problems.append(str(error))
            return None


def _own(listing: Listing | None) -> Listing | None:
    return listing and replace(listing, is_own=True)
