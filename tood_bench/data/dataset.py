"""What a suite's dataset entry means: its sets and classes, checked and cut to what the entry asks for."""

from dataclasses import dataclass, replace
from pathlib import Path

from tood_bench.data.benchmarks import BENCHMARKS, IMAGENET_MEAN, IMAGENET_STD, OPENOOD, Benchmark, benchmark_name
from tood_bench.data.checks import check_labels, overlaps
from tood_bench.data.classes import check_classes_present, chosen_labels, names_from_folders, of_classes
from tood_bench.data.decoding import ImageFormat
from tood_bench.data.digits import digits_root
from tood_bench.data.download.advice import download_command, imagenet_advice
from tood_bench.data.download.archives import archive_of
from tood_bench.data.finding import SetFinder
from tood_bench.data.listing import Listing
from tood_bench.data.settings import DatasetSettings
from tood_bench.errors import UserError, suggestion
from tood_bench.outputs import Conventions, Group


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    settings: DatasetSettings
    """A listed `class_order` holds this dataset's labels, whatever the suite wrote."""
    classes: int
    class_names: tuple[str, ...]
    """By label."""
    kept_labels: tuple[int, ...]
    """Where classes are left out, the others count from 0 again, and these are their labels in the data. Else empty."""
    tasks: int
    format: ImageFormat
    train: Listing
    test: Listing
    """What is tested, unless the calibration memory takes the `val` list."""
    test_without_val: Listing
    val: Listing | None
    val_ood: Listing | None
    """For tuning, and in no test set."""
    ood: tuple[tuple[Group, Listing], ...]
    missing_lists: tuple[Path, ...]
    """Where there are any, their listings have only the official sizes: enough to plan, not to run."""
    how_to_get: str
    """The command that fetches missing lists."""
    root: Path

    @property
    def conventions(self) -> Conventions:
        return Conventions(self.settings.ood_share, self.settings.id_images, self.settings.fpr_positive)

    def advice_for(self, listing: Listing) -> str:
        """A sentence on how to get the missing images of one of its sets."""
        benchmark = BENCHMARKS.get(self.name)
        is_official = benchmark and listing.name in benchmark.lists
        if not (benchmark and is_official and listing.folder == self.root / benchmark.image_folder(listing.name)):
            return f'The paths of "{listing.name}" start from {listing.folder}. A list takes another folder as images.'
        if self.name not in OPENOOD:
            return f"Delete {self.root}, and it is made again."
        return f"To get them: {self.how_to_get}" if archive_of(benchmark, listing.name) else imagenet_advice(self.root)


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


def open_dataset(
    name: str, settings: DatasetSettings, root: Path, beside: Path, *, needs_val: bool, tunes: bool = False
) -> Dataset:
    """`root` is the OpenOOD data root, and a user's own paths start from `beside`."""
    benchmark = BENCHMARKS.get(name)
    finder = SetFinder(benchmark, digits_root() if name == "digits" else root.absolute(), beside)
    tests_on_val, needs_val = benchmark is not None and settings.test_list == "paper", needs_val or tunes
    if benchmark:
        found = {
            split: finder.official(split, is_needed=split != "val" or needs_val or tests_on_val)
            for split in benchmark.splits
        }
    else:
        found = finder.own_splits(settings)
    ood = finder.ood_sets(settings)
    val_ood = finder.val_ood(settings) if tunes else None
    finder.raise_problems()

    splits = {split: listing for split, listing in found.items() if listing}
    if needs_val and "val" not in splits:
        raise UserError("Tuning, or a held_out calibration memory, needs a val set, and this dataset has none.")
    if "val" not in splits and (unused_val := finder.unused_val()):
        splits["unused_val"] = unused_val
    names = finder.class_names or _unstated_names(splits["train"], benchmark)
    kept: tuple[int, ...] = ()
    if isinstance(settings.class_order, list):
        if not splits["train"].paths and any(isinstance(each, str) for each in settings.class_order):
            advice = download_command(name, root)
            raise UserError(f"The names in class_order come from {finder.missing[0]}, which is missing. Run: {advice}")
        order = chosen_labels(settings.class_order, names)
        new_label = {label: new for new, label in enumerate(sorted(order))}
        settings = settings.model_copy(update={"class_order": [new_label[label] for label in order]})
        if len(order) < len(names):
            kept = tuple(new_label)
            splits = {split: of_classes(listing, kept, len(names)) for split, listing in splits.items()}
            names = tuple(names[label] for label in kept)

    train, test, val = splits["train"], splits["test"], splits.get("val")
    for listing in (train, test, *([val] if val is not None and needs_val else [])):
        check_classes_present(listing, names)
        check_labels(listing, len(names))
    whole_test = test.joined(val) if val and tests_on_val else test
    if val and tests_on_val and whole_test.paths:
        check_labels(whole_test, len(names))
    roles = [*(splits.get(split) for split in ("train", "test", "val", "unused_val")), *(each for _, each in ood)]
    if shared := [message for _, message in overlaps([each for each in roles if each], has_own=finder.has_own)]:
        raise UserError("\n".join(shared))
    if val_ood and (tested := [each.name for _, each in ood if each.name == val_ood.name]):
        raise UserError(f'Tuning takes the OOD set "{tested[0]}", so it cannot be a test set too.')
    return Dataset(
        name=name,
        settings=settings,
        classes=len(names),
        class_names=names,
        kept_labels=kept,
        tasks=_task_count(benchmark, settings),
        format=_format(benchmark, settings),
        train=train.subset(settings.train_per_class),
        test=whole_test.subset(settings.test_per_class),
        test_without_val=test.subset(settings.test_per_class),
        val=val,
        val_ood=val_ood and val_ood.subset(settings.ood_limit),
        ood=tuple((group, listing.subset(settings.ood_limit)) for group, listing in ood),
        missing_lists=tuple(finder.missing),
        how_to_get=download_command(name, root) if name in OPENOOD else "",
        root=finder.root,
    )


def _unstated_names(train: Listing, benchmark: Benchmark | None) -> tuple[str, ...]:
    classes = benchmark.classes if benchmark else int(train.labels.max()) + 1
    if classes > len(train):  # Before a stray label of nine digits gets a name for every class below it.
        check_labels(train, classes)
    return names_from_folders(train, classes)


def _task_count(benchmark: Benchmark | None, settings: DatasetSettings) -> int:
    if isinstance(settings.tasks, list):
        return len(settings.tasks)
    return settings.tasks or (benchmark.tasks if benchmark else 1)


def _format(benchmark: Benchmark | None, settings: DatasetSettings) -> ImageFormat:
    size = settings.image_size or (benchmark.image_size if benchmark else 224)
    usual = ImageFormat(size, False, IMAGENET_MEAN, IMAGENET_STD, "crop_flip" if size <= 64 else "imagenet")
    if benchmark:
        std = benchmark.paper_std if benchmark.paper_std and settings.preprocessing == "paper" else benchmark.std
        # ImageNet's files have no one size.
        is_enlarged = benchmark.augmentation != "imagenet" and size > benchmark.image_size
        native_size = benchmark.image_size if is_enlarged else None
        usual = ImageFormat(size, False, benchmark.mean, std, benchmark.augmentation, native_size=native_size)
    return replace(
        usual,
        is_cropped=settings.preprocessing == "openood" or settings.centre_crop,
        crops_training=settings.centre_crop,
        interpolation=settings.interpolation,
        mean=settings.mean or usual.mean,
        std=settings.std or usual.std,
        augmentation=settings.augmentation or usual.augmentation,
    )
