"""Whether a set's images are still those of the stored results.

A set's fingerprint reads only a sample of its files. In each store it belongs to the first contents that were run
under it. Other contents get a fingerprint of their own, and so other ids.
"""

from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from tood_bench.data.contents import Contents, survey
from tood_bench.data.dataset import Dataset
from tood_bench.data.decoding import open_image
from tood_bench.data.listing import Listing
from tood_bench.errors import UserError
from tood_bench.records import ImageFiles
from tood_bench.runs.planned import Surroundings
from tood_bench.settings import digest


@dataclass(frozen=True, eq=False, kw_only=True)
class SurveyedListing(Listing):
    contents: Contents
    sampled: str
    is_revised: bool

    @cached_property
    def fingerprint(self) -> str:
        return digest([self.sampled, self.contents.digest]) if self.is_revised else self.sampled


def contents_of(listing: Listing) -> Contents:
    return listing.contents if isinstance(listing, SurveyedListing) else survey(listing)


def recorded_files(*listings: Listing) -> dict[str, ImageFiles]:
    surveyed = [each for each in listings if isinstance(each, SurveyedListing)]
    return {each.fingerprint: {"place": each.contents.place, "contents": each.contents.digest} for each in surveyed}


def revised_fingerprints(*listings: Listing) -> list[str]:
    return [each.sampled for each in listings if isinstance(each, SurveyedListing) and each.is_revised]


class Surveyor:
    def __init__(self, around: Surroundings) -> None:
        self.around = around
        self.contents: dict[str, str] = {}
        self.unrecorded: dict[str, str] = {}
        """The fingerprints of results from before contents were recorded, with when the first of them started."""
        for entry in around.stored:
            self.contents |= {key: files["contents"] for key, files in entry.evaluation.images.items()}
            if entry.progress and not entry.evaluation.images:
                for key in (each["fingerprint"] for each in entry.evaluation.sets):
                    self.unrecorded[key] = min(entry.progress.started, self.unrecorded.get(key, "9"))

    def surveyed(self, dataset: Dataset) -> Dataset:
        if dataset.missing_lists:
            return dataset
        listings = {each.name: getattr(dataset, each.name) for each in fields(dataset)}
        splits: dict[str, Any] = {
            name: self._surveyed(each, is_tuned_on=dataset.val_ood is not None and name.startswith("val"))
            for name, each in listings.items()
            if isinstance(each, Listing)
        }
        return replace(dataset, **splits, ood=tuple((group, self._surveyed(each)) for group, each in dataset.ood))

    def _surveyed(self, listing: Listing, *, is_tuned_on: bool = False) -> Listing:
        sampled = listing.fingerprint
        if self.around.is_dry_run and not (is_tuned_on or sampled in self.contents or sampled in self.unrecorded):
            return listing
        contents = survey(listing, self.around.watch)
        if sampled in self.contents:
            is_revised = self.contents[sampled] != contents.digest
        elif sampled in self.unrecorded:
            is_known_apart = digest([sampled, contents.digest]) in self.contents
            is_revised = is_known_apart or _was_edited(contents, self.unrecorded[sampled]) or _was_misread(listing)
        else:
            is_revised, self.contents[sampled] = False, contents.digest
        own = {each.name: getattr(listing, each.name) for each in fields(listing)}
        return SurveyedListing(**own, contents=contents, sampled=sampled, is_revised=is_revised)


def _was_edited(contents: Contents, started: str) -> bool:
    """Only some of the files are newer than the run. If all are, they were more likely copied."""
    is_newer = contents.modified > (datetime.fromisoformat(started).timestamp() + 1) * 1e9
    return bool(is_newer.any() and not is_newer.all())


def _was_misread(listing: Listing) -> bool:
    """The first release took no notice of rotation, transparency or colour profiles."""
    try:
        return listing.is_own and any(
            open_image(file).tobytes() != open_image(file, as_shown=False).tobytes() for file in listing.files()
        )
    except UserError:
        return True
