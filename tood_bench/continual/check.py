"""All that can be checked before any training: images, disk, leaks, and whether each method can work at all."""

import itertools
import logging
import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tood_bench.continual.config import EvaluationConfig, RunConfig
from tood_bench.continual.freshness import contents_of
from tood_bench.continual.images import cache_entry, needed_images
from tood_bench.continual.smoke_check import SmokeCheck
from tood_bench.data.cache import CacheEntry
from tood_bench.data.checks import count_duplicates
from tood_bench.data.contents import Watch, describe_missing
from tood_bench.data.listing import Listing
from tood_bench.errors import Problems, UserError
from tood_bench.files import cache_folder
from tood_bench.runs.pending import PendingRun


def check_before_training(runs: Sequence[PendingRun], watch: Watch) -> None:
    """Raises `UserError` with every problem of the first kind that has any."""
    entries = find_images([pending.planned.config for pending in runs])
    unfilled = [entry for entry in entries if not entry.is_sound]

    problems, smoke_check, checkpoints = Problems(), SmokeCheck(), 0
    for pending in runs:
        with problems.noted():
            sizes = smoke_check.footprints(pending.planned.config, is_untrained=not pending.kept_tasks)
            checkpoints += sum(size.disk for size in sizes[pending.kept_tasks :])
            pending.device_bytes = max(size.device for size in sizes)
    problems.raise_any()
    _check_disk([(cache_folder(), sum(entry.bytes for entry in unfilled)), (runs[0].folder.results, checkpoints)])

    for entry in unfilled:
        with problems.noted():
            entry.fill(watch(f"Decoding {entry.listing.name}", len(entry.listing)))
    problems.raise_any()

    duplicates = _Duplicates(entries)
    for pending in runs:
        for evaluation in pending.planned.config.evaluations:
            with problems.noted():
                pending.duplicates[evaluation.id] = duplicates.of(evaluation)
    problems.raise_any()


def find_images(configs: Sequence[RunConfig]) -> list[CacheEntry]:
    """The places in the cache that the runs need. Refused if any image is missing."""
    needs = {need: config.dataset for config in configs for need in needed_images(config)}
    lacking = {listing: dataset for (listing, *_), dataset in needs.items() if contents_of(listing).missing}
    if lacking:
        problems = [describe_missing(listing, contents_of(listing).missing) for listing in lacking]
        advice = [dataset.advice_for(listing) for listing, dataset in lacking.items()]
        raise UserError("\n".join(dict.fromkeys(filter(None, [*problems, *advice]))))
    entries = (cache_entry(listing, format, is_tested=is_tested) for listing, format, is_tested in needs)
    return list({entry.path: entry for entry in entries}.values())


class _Duplicates:
    """Finds the same file, or the same pixels, in two roles. Two OOD sets may share images."""

    def __init__(self, entries: Sequence[CacheEntry]) -> None:
        self.decoded: dict[str, dict[str, CacheEntry]] = {}
        for entry in entries:
            if entry.format:
                self.decoded.setdefault(entry.contents, {})[entry.format.fitting] = entry
        self.counts: dict[tuple[str, str], int] = {}

    def of(self, evaluation: EvaluationConfig) -> dict[str, int]:
        known, unknown = evaluation.id_sets, [listing for _, listing in evaluation.dataset.ood]
        found: Counter[str] = Counter()
        pairs = [*itertools.combinations(known, 2), *itertools.product(known, unknown)]
        if evaluation.tuned and evaluation.dataset.val_ood:
            pairs += itertools.product([*known, *unknown], [evaluation.dataset.val_ood])
        for first, second in pairs:
            found[second.name] += self._count(first, second)
        return dict(+found)

    def _count(self, first: Listing, second: Listing) -> int:
        key = first.fingerprint, second.fingerprint
        if key not in self.counts:
            files = contents_of(first), contents_of(second)
            ours, theirs = (self.decoded.get(each.digest, {}) for each in files)
            pixels = [(ours[each].pixel_hashes, theirs[each].pixel_hashes) for each in ours if each in theirs]
            self.counts[key] = count = count_duplicates(first, second, [(files[0].hashes, files[1].hashes), *pixels])
            if count:
                message = (
                    f'Duplicates: {count:,} of the {len(second):,} images of "{second.name}" are in "{first.name}" too.'
                )
                logging.getLogger(__name__).warning(message)
        return self.counts[key]


def _check_disk(needs: Sequence[tuple[Path, int]]) -> None:
    of_disk: Counter[int] = Counter()
    for folder, size in needs:
        existing = next(each for each in (folder, *folder.absolute().parents) if each.exists())
        of_disk[existing.stat().st_dev] += size
        needed, free = of_disk[existing.stat().st_dev], shutil.disk_usage(existing).free
        if needed > free:
            raise UserError(
                f"This needs {needed / 1e9:,.2f} GB on the disk of {folder}, which has {free / 1e9:,.2f} GB free.\n"
                "Free some (tood-bench clean removes checkpoints), or move --results or TOOD_BENCH_CACHE."
            )
