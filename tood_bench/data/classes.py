"""A dataset's classes: their names, one label for each in all splits, and the ones that a suite chooses."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from tood_bench.data.listing import Listing
from tood_bench.data.lists import ImageList
from tood_bench.errors import UserError, some, suggestion
from tood_bench.outputs import Integers


def agreed_labels(lists: Mapping[str, ImageList]) -> tuple[tuple[str, ...], dict[str, Integers]]:
    """The class names that the training list states, if any, and each split's labels."""
    train = lists["train"]
    numbers = np.unique(train.labels)
    if any(each.names for each in lists.values()):
        names = tuple(sorted(train.written_labels()))
        _check_spelling(names)
    elif numbers[-1] >= len(numbers) and np.array_equal(numbers, np.unique(lists["test"].labels)):
        # Numbers that count from 1, or have gaps. Both lists agree on them, so none is a slip of the hand.
        names = tuple(map(str, numbers))
    else:
        return (), {split: each.labels for split, each in lists.items()}
    label_of = {name: label for label, name in enumerate(names)}
    labels: dict[str, Integers] = {}
    for split, each in lists.items():
        written = each.written_labels()
        if strangers := [name for name in written if name not in label_of]:
            raise UserError(
                f"The {split} list has classes that the train list lacks: {some(strangers)}. That has {some(names)}."
            )
        labels[split] = np.array([label_of[name] for name in written])[np.unique(each.labels, return_inverse=True)[1]]
    return names, labels


def names_from_folders(train: Listing, classes: int) -> tuple[str, ...]:
    """The names of the folders that hold the images, if each class has one of its own. Or else the labels."""
    folders = (path.rpartition("/")[0] for path in train.paths)
    pairs = {
        (label, folder.rpartition("/")[2]) for label, folder in set(zip(train.labels.tolist(), folders, strict=False))
    }
    name_of = dict(pairs)
    if len(pairs) == len(set(name_of.values()) - {""}) == classes and set(name_of) == set(range(classes)):
        return tuple(name_of[label] for label in range(classes))
    return tuple(map(str, range(classes)))


def chosen_labels(order: Sequence[int | str], names: Sequence[str]) -> list[int]:
    """The labels that a listed `class_order` means. Text is a name, and a number is a label."""
    label_of = {name: label for label, name in enumerate(names)}
    numbers = [each for each in order if isinstance(each, int)]
    if sorted(numbers) != list(range(len(names))) and all(str(number) in label_of for number in numbers):
        if any(number >= len(names) for number in numbers):  # They cannot be labels.
            order = [str(each) for each in order]
        elif unclear := [number for number in numbers if label_of[str(number)] != number]:
            raise UserError(
                f'In class_order, {unclear[0]} may be the class named "{unclear[0]}", or the label of '
                f'"{names[unclear[0]]}". Write the names, in quotes.'
            )
    labels = [_label(each, label_of) for each in order]
    if repeated := [names[label] for label, count in Counter(labels).items() if count > 1]:
        raise UserError(f"class_order can name each class only once, but repeats {some(repeated)}.")
    if len(labels) < min(2, len(names)):
        raise UserError("class_order needs two classes or more. To shuffle by a number, write it without brackets.")
    return labels


def of_classes(listing: Listing, kept: Sequence[int], classes: int) -> Listing:
    """The images of the `kept` labels, which ascend and now count from 0. What is left out counts as never listed."""
    # A label beyond the classes stays as it is, to be refused.
    is_stray = listing.labels >= classes
    rows = np.flatnonzero(np.isin(listing.labels, kept) | is_stray).tolist()
    return replace(
        listing,
        paths=[listing.paths[row] for row in rows] if listing.paths else [],
        labels=np.where(is_stray, listing.labels, np.searchsorted(kept, listing.labels))[rows],
        listed=len(rows),
        official=listing.official and listing.official - (len(listing) - len(rows)),
    )


def check_classes_present(listing: Listing, names: Sequence[str]) -> None:
    """Labels that are out of range, or that have no other name, are for `check_labels` to name."""
    absent = np.setdiff1d(np.arange(len(names)), listing.labels).tolist()
    if len(absent) == len(names) and not len(listing):
        raise UserError(f"The {listing.name} set has no image of the classes in class_order.")
    if any(names[label] != str(label) for label in absent) and listing.labels.max() < len(names):
        named = [f'{label} ("{names[label]}")' for label in absent]
        raise UserError(f"The {listing.name} set has no image of class {some(named)}.")


def _label(written: int | str, label_of: Mapping[str, int]) -> int:
    if isinstance(written, int):
        if written >= len(label_of):
            raise UserError(f"class_order has the label {written}, but the labels are 0 to {len(label_of) - 1}.")
        return written
    if written in label_of:
        return label_of[written]
    if len(alike := [name for name in label_of if _folded(name) == _folded(written)]) == 1:
        return label_of[alike[0]]
    raise UserError(f'class_order has "{written}", which is not a class. {suggestion(written, label_of)[:300]}')


def _check_spelling(names: Sequence[str]) -> None:
    first_of: dict[str, str] = {}
    for name in names:
        # In a set of characters, "a" and "A" are two classes.
        if len(name) > 1 and (first := first_of.setdefault(_folded(name), name)) != name:
            raise UserError(f'The train list has both "{first}" and "{name}". Spell a class one way, or rename one.')


def _folded(name: str) -> str:
    return "_".join(unicodedata.normalize("NFC", name).casefold().split())
