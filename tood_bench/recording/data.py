"""A suite's images as torch datasets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset
from torchvision import transforms

from tood_bench.data.decoding import ImageFormat, fitted_pixels, no_sharper_than_id, open_image
from tood_bench.data.listing import Listing
from tood_bench.data.sources import ImageRows
from tood_bench.errors import UserError
from tood_bench.outputs import Integers
from tood_bench.recording.choice import suite_sets
from tood_bench.suite.overrides import Overrides

Transform = Callable[[Image.Image], Any]
Columns = Literal["label", "arrival"] | Sequence[int] | Integers
"""A model's output columns: by the dataset's labels, in the order of the stream, or the label of each one."""


@dataclass(frozen=True, eq=False, repr=False)
class Images(Dataset[tuple[Any, int]]):
    """Pairs of an image and its target, which is -1 for an OOD image."""

    items: Sequence[Any]
    prepare: Callable[[Any], Any]
    targets: list[int]

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return self.prepare(self.items[index]), self.targets[index]


class SuiteData:
    """The data of a suite for one seed, by default its first. `settings` are `--set` values.

    `transform` takes a PIL image, in place of the suite's normalisation. `columns` numbers the targets.
    """

    def __init__(
        self,
        suite: str | Path,
        *,
        seed: int | None = None,
        settings: Overrides = (),
        data_root: str | Path | None = None,
        dataset: str | None = None,
        transform: Transform | None = None,
        columns: Columns | None = None,
    ) -> None:
        _, choices = suite_sets(suite, settings, data_root, seed, dataset)
        if len(datasets := dict.fromkeys(each.evaluation.dataset for each in choices)) > 1:
            raise UserError(
                f"{suite} has several datasets: {', '.join(each.name for each in datasets)}. "
                "Choose one with dataset=NAME, or with a setting of datasets."
            )
        self.sets, self.transform, self.columns = choices[0], transform, columns
        self.sets.check_present()
        self._dataset, self.stream = self.sets.evaluation.dataset, self.sets.config.stream
        # Where classes are left out, the suite counts the others anew. A user's code knows the data's own labels.
        self._labels = np.array([*(self._dataset.kept_labels or range(self._dataset.classes)), -1])
        self.seed, self.tasks = self.sets.config.seed, self.stream.tasks
        self.class_order: list[int] = self._labels[list(self.stream.order)].tolist()
        self.column_labels(columns)

    def classes(self, task: int) -> list[int]:
        """The labels that a task brings."""
        self._check_task(task)
        return self.class_order[self.stream.seen(task - 1) : self.stream.seen(task)]

    def column_labels(self, columns: Columns | None) -> list[int]:
        """The dataset's label of each column."""
        if columns is not None and not isinstance(columns, str):
            labels = [int(label) for label in columns]
            if len(classes := [label for label in labels if label >= 0]) > len(set(classes)):
                raise UserError("columns names a label twice. Each class needs one column.")
            return labels
        if columns not in (None, "label", "arrival"):
            raise UserError(f'columns cannot be "{columns}". Give "label", "arrival" or the label of each column.')
        return self.class_order if columns == "arrival" else list(range(max(self.class_order) + 1))

    def train(self, task: int | None = None, transform: Transform | None = None) -> Images:
        """A task's training images, or all, with the suite's augmentation unless a `transform` is given."""
        listing, format = self._dataset.train, self._dataset.format
        fitting = [] if format.is_streamed else [partial(_fitted, format.for_training())]
        steps = [transform] if transform else [*_augmentation(format), _normalising(format)]
        return self._files(listing, self._rows(listing, task), [*fitting, *steps])

    def test(self, task: int | None = None) -> Images:
        """A task's own test images, or all."""
        return self._tested(self.sets.evaluation.test, self._rows(self.sets.evaluation.test, task))

    def ood(self) -> dict[str, Images]:
        """By names such as `near_cifar100`."""
        return {f"{group}_{each.name}": self._tested(each, np.arange(len(each))) for group, each in self._dataset.ood}

    def validation(self, task: int) -> dict[str, Images]:
        """Where the suite tunes a calibrator: the seen classes' val images as `test`, and the OOD set for tuning."""
        validation = self.sets.evaluation.validation
        rows = np.concatenate([self._rows(validation.test, seen) for seen in range(task + 1)])
        ((group, ood),) = validation.dataset.ood
        return {
            "test": self._tested(validation.test, rows),
            f"{group}_{ood.name}": self._tested(ood, np.arange(len(ood))),
        }

    def memory(self, task: int) -> Images:
        """The calibration memory after a task. A `transform` gets it with the suite's augmentation already applied."""
        self._check_task(task)
        listing, images, format = self.sets.memory_listing, self.sets.memory(task), self._dataset.format
        if self.transform and format.is_streamed and images.augment_seed is None:
            return self._files(listing, images.rows, [self.transform])
        pictures = [_picture(format, image) for batch in images.batches(64) for image in batch]
        return Images(pictures, self.transform or _normalising(format), self._targets(listing, images.rows))

    def _tested(self, listing: Listing, rows: Integers) -> Images:
        format = self._dataset.format
        if self.transform and format.is_streamed:
            return self._files(listing, rows, [partial(no_sharper_than_id, format=format), self.transform])
        # At the suite's size first, or an enlarging transform would let sharpness give the OOD images away.
        own = [partial(_picture, format), self.transform] if self.transform else []
        prepare = transforms.Compose([partial(_cached_image, self.sets.tested(listing, rows)), *own])
        return Images(range(len(rows)), prepare, self._targets(listing, rows))

    def _files(self, listing: Listing, rows: Integers, steps: Sequence[Transform]) -> Images:
        files, prepare = listing.files(), transforms.Compose([partial(open_image, as_shown=listing.is_own), *steps])
        return Images([files[row] for row in rows], prepare, self._targets(listing, rows))

    def _rows(self, listing: Listing, task: int | None) -> Integers:
        return np.flatnonzero(
            np.isin(self._labels[listing.labels], self.class_order if task is None else self.classes(task))
        )

    def _targets(self, listing: Listing, rows: Integers) -> list[int]:
        labels, column_labels = self._labels[listing.labels[rows]].tolist(), self.column_labels(self.columns)
        target = {label: column for column, label in enumerate(column_labels)} | {-1: -1}
        if absent := set(labels) - set(target):
            raise UserError(f"columns has no column for label {min(absent)}.")
        return [target[label] for label in labels]

    def _check_task(self, task: int) -> None:
        if task not in range(self.tasks):
            raise UserError(f"There is no task {task}: the suite has tasks 0 to {self.tasks - 1}.")


def _cached_image(images: ImageRows, index: int) -> Tensor:
    return next(images.take(np.array([index])).batches(1))[0].contiguous()


def _picture(format: ImageFormat, image: Tensor) -> Image.Image:
    """Undoes the normalisation, to the very bytes."""
    mean, std = torch.tensor([format.mean, format.std])
    return Image.fromarray((255 * (image.permute(1, 2, 0) * std + mean)).round().byte().contiguous().numpy())


def _fitted(format: ImageFormat, image: Image.Image) -> Image.Image:
    return Image.fromarray(fitted_pixels(image, format))


def _normalising(format: ImageFormat) -> Transform:
    return transforms.Compose([transforms.ToTensor(), transforms.Normalize(format.mean, format.std)])


def _augmentation(format: ImageFormat) -> list[Transform]:
    """The suite's, image by image and from torch's generator, as a DataLoader's workers need it."""
    flip = transforms.RandomHorizontalFlip()
    return {
        "none": [],
        "crop_flip": [transforms.RandomCrop(format.size, padding=4), flip],
        "resized_crop": [transforms.RandomResizedCrop(format.size), flip],
        "imagenet": [transforms.RandomResizedCrop(format.size), flip, transforms.ColorJitter(0.4, 0.4, 0.4, 0.1)],
    }[format.augmentation]
