"""Refuses sets that cannot serve: labels with gaps, and images in two roles."""

import os
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from tood_bench.data.listing import Listing
from tood_bench.errors import UserError, some

FEW_DUPLICATES = 3
LARGEST_DUPLICATE_SHARE = 0.05
"""Real data sets have some."""


def check_labels(listing: Listing, classes: int) -> None:
    present = np.unique(listing.labels)
    if present[-1] >= classes:
        row = int(listing.labels.argmax())
        raise UserError(f"{listing.paths[row]} has the label {present[-1]}, but the classes are 0 to {classes - 1}.")
    if len(present) < classes:
        absent = np.setdiff1d(np.arange(min(classes, len(present) + 100)), present).tolist()
        raise UserError(f"The {listing.name} set has no image of class {some(absent)}. Classes count from 0.")


def overlaps(listings: Sequence[Listing], *, has_own: bool) -> Iterator[tuple[Listing, str]]:
    """Each set that shares images with an earlier one, and a message. `has_own`: some sets are the user's."""
    owners: list[tuple[Listing, set[str]]] = []
    for listing in listings:
        files = _real_files(listing, has_own)
        for owner, owned in owners:
            if not (_is_ood(owner) and _is_ood(listing)) and (shared := files & owned):
                overlap = f"{len(shared):,} images, such as {min(shared)}. An image can have one role only."
                yield listing, f'The sets "{owner.name}" and "{listing.name}" share {overlap}'
        owners.append((listing, files))


def count_duplicates(first: Listing, second: Listing, hashes: Sequence[tuple[np.ndarray, np.ndarray]]) -> int:
    """How many of the second set's images the first has too, by any pair of hashes. More than a few are refused."""
    is_shared = np.any([np.isin(theirs, ours) for ours, theirs in hashes], axis=0)
    count = int(is_shared.sum())
    # Counted both ways, since either set can be the small one.
    shares = count / len(second), np.any([np.isin(ours, theirs) for ours, theirs in hashes], axis=0).mean()
    if count > FEW_DUPLICATES and max(shares) > LARGEST_DUPLICATE_SHARE:
        raise UserError(
            f'{count:,} of the {len(second):,} images of "{second.name}" are copies of images in "{first.name}", '
            f"such as {second.files()[int(is_shared.argmax())]}. The same image in both would give false results."
        )
    return count


def _is_ood(listing: Listing) -> bool:
    return bool(listing.labels[0] < 0)


def _real_files(listing: Listing, may_link_files: bool) -> set[str]:
    """One spelling for each file. Only users' splits are made of links to single files, which are slow to find."""
    real_folder = cache(os.path.realpath)
    real = set()
    for file in listing.files():
        folder, _, name = file.rpartition("/")
        is_link = may_link_files and os.path.islink(file)  # noqa: PTH114 - a million Path objects take seconds
        real.add(os.path.realpath(file) if is_link else f"{real_folder(folder)}/{name}")
    return real
