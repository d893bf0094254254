"""Finds the images that a suite's dataset entry means, and refuses lists that cannot serve."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tood_bench.data.benchmarks import BENCHMARKS, IMAGENET_MEAN, IMAGENET_STD, OPENOOD, Benchmark, benchmark_name
from tood_bench.data.checks import check_labels, overlaps
from tood_bench.data.decoding import ImageFormat
from tood_bench.data.digits import digits_root
from tood_bench.data.listing import Listing, class_names, read_folder, read_list
from tood_bench.data.settings import DatasetSettings, OwnOodSet
from tood_bench.errors import UserError, suggestion
from tood_bench.outputs import Group
from tood_bench.settings import spelled


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    settings: DatasetSettings
    classes: int
    tasks: int
    format: ImageFormat
    train: Listing
    test: Listing
    """What is tested, unless the calibration memory takes the `val` list."""
    test_without_val: Listing
    val: Listing | None
    ood: tuple[tuple[Group, Listing], ...]
    missing_lists: tuple[Path, ...]
    """Where there are any, their listings have only the official sizes: enough to plan, not to run."""
    how_to_get: str


def dataset_name(written: str, settings: DatasetSettings) -> str:
    name = benchmark_name(written)
    if settings.train is None:
        if name not in BENCHMARKS:
            own = "A dataset of your own needs train and test."
            raise UserError(f'"{written}" is not a benchmark. {suggestion(written, BENCHMARKS)} {own}')
        if given := [key for key in ("test", "val", "images") if getattr(settings, key)]:
            raise UserError(f"{given[0]} is for a dataset of your own, which needs train too.")
        return name
    if name in BENCHMARKS:
        raise UserError(f'"{name}" is a benchmark. Give a dataset of your own another name.')
    if settings.test is None or settings.tasks is None:
        raise UserError("A dataset of your own needs train, test and tasks.")
    return written


def open_dataset(name: str, settings: DatasetSettings, root: Path, beside: Path, *, needs_val: bool) -> Dataset:
    """`root` is the OpenOOD data root, and a user's own paths start from `beside`."""
    benchmark = BENCHMARKS.get(name)
    finder = _Finder(benchmark, digits_root() if name == "digits" else root.absolute(), beside)
    tests_on_val = benchmark is not None and settings.test_list == "paper"
    if benchmark:
        splits = {
            split: finder.official(split, is_needed=split != "val" or needs_val or tests_on_val)
            for split in benchmark.splits
        }
    else:
        splits = finder.own_splits(settings)
    ood = finder.ood_sets(settings)
    finder.raise_problems()

    train, test, val = splits["train"], splits["test"], splits.get("val")
    assert train is not None
    assert test is not None
    if needs_val and val is None:
        raise UserError("A held_out calibration memory needs a val set, and this dataset has none.")
    classes = benchmark.classes if benchmark else int(train.labels.max()) + 1
    whole_test = test.joined(val) if val and tests_on_val else test
    for listing in (train, test, *([val] if val and needs_val else [])):
        check_labels(listing, classes)
    if val and tests_on_val and whole_test.paths:
        check_labels(whole_test, classes)
    roles = [train, test, val or finder.unused_val(), *(listing for _, listing in ood)]
    if shared := [message for _, message in overlaps([each for each in roles if each], has_own=finder.has_own)]:
        raise UserError("\n".join(shared))
    return Dataset(
        name=name,
        settings=settings,
        classes=classes,
        tasks=settings.tasks or (benchmark.tasks if benchmark else 1),
        format=_format(benchmark, settings),
        train=train.subset(settings.train_per_class),
        test=whole_test.subset(settings.test_per_class),
        test_without_val=test.subset(settings.test_per_class),
        val=val,
        ood=tuple((group, listing.subset(settings.ood_limit)) for group, listing in ood),
        missing_lists=tuple(finder.missing),
        how_to_get=download_command(name, root) if name in OPENOOD else "",
    )


def download_command(benchmark: str, root: Path) -> str:
    return f"tood-bench data download {benchmark} --data-root {shlex.quote(str(root))}"


class _Finder:
    """Reads every list before it complains, so that all mistakes are named at once."""

    def __init__(self, benchmark: Benchmark | None, root: Path, beside: Path) -> None:
        self.benchmark, self.root, self.beside = benchmark, root, beside
        self.missing: list[Path] = []
        self.problems: list[str] = []
        self.has_own = False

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
        train = self._path(settings.train or "")
        classes = class_names(train) if train.is_dir() else None
        written = {"train": settings.train, "test": settings.test, "val": settings.val}
        splits = {name: self._own(name, path, settings.images, classes) for name, path in written.items() if path}
        if len({self._path(path).is_dir() for path in written.values() if path and self._path(path).exists()}) > 1:
            self.problems.append("train, test and val must all be class folders or all be lists, so that labels agree.")
        return splits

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

    def raise_problems(self) -> None:
        if self.problems:
            raise UserError("\n".join(self.problems))

    def _entries(self, settings: DatasetSettings, group: Group) -> list[str | OwnOodSet]:
        given = getattr(settings, group)
        return given if given is not None else list(getattr(self.benchmark, group, []))

    def _ood_set(self, entry: str | OwnOodSet) -> Listing | None:
        if isinstance(entry, OwnOodSet):
            return self._own(entry.name, entry.path, entry.images, None, is_ood=True)
        known = self.benchmark.ood if self.benchmark else {}
        if (name := spelled(entry, known)) in known:
            return self.official(name)
        hint = suggestion(entry, known) if known else "Give yours as {name: ..., path: ...}."
        self.problems.append(f'"{entry}" is not an OOD set of this dataset. {hint}')
        return None

    def _own(
        self, name: str, written: str, images: str | None, classes: list[str] | None, *, is_ood: bool = False
    ) -> Listing | None:
        path, self.has_own = self._path(written), True
        if path.is_dir():
            return self._attempt(lambda: read_folder(name, path, classes))
        if path.is_file():
            folder = self._path(images) if images else path.parent
            return self._attempt(lambda: read_list(name, path, folder, is_ood=is_ood))
        self.problems.append(f"{path} does not exist. Paths start from the suite's folder.")
        return None

    def _path(self, written: str) -> Path:
        return (self.beside / Path(written.replace("\\", "/")).expanduser()).resolve()

    def _attempt(self, read: Callable[[], Listing]) -> Listing | None:
        try:
            return read()
        except UserError as error:
            self.problems.append(str(error))
            return None


def _format(benchmark: Benchmark | None, settings: DatasetSettings) -> ImageFormat:
    size = settings.image_size or (benchmark.image_size if benchmark else 224)
    usual = ImageFormat(size, False, IMAGENET_MEAN, IMAGENET_STD, "crop_flip" if size <= 64 else "imagenet")
    if benchmark:
        std = benchmark.paper_std if benchmark.paper_std and settings.preprocessing == "paper" else benchmark.std
        usual = ImageFormat(size, False, benchmark.mean, std, benchmark.augmentation)
    return replace(
        usual,
        is_cropped=settings.preprocessing == "openood",
        mean=settings.mean or usual.mean,
        std=settings.std or usual.std,
        augmentation=settings.augmentation or usual.augmentation,
    )
