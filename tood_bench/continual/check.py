"""All that can be checked before any training: images, disk, and whether each method can work at all."""

import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from tood_bench.continual.images import cache_entry, needed_images
from tood_bench.continual.smoke_check import SmokeCheck
from tood_bench.data.cache import Advance, CacheEntry, cache_folder, describe_missing, survey
from tood_bench.errors import Problems, UserError
from tood_bench.runs.pending import PendingRun

Decoding = Callable[[str, int], Advance]
"""Given a set's name and size, shows a bar and gives the function that moves it."""


def check_before_training(runs: Sequence[PendingRun], decoding: Decoding) -> None:
    """Raises `UserError` with every problem of the first kind that has any."""
    entries = [entry for entry in find_images(runs) if not entry.is_filled]

    problems, smoke_check, checkpoints = Problems(), SmokeCheck(), 0
    for pending in runs:
        with problems.noted():
            checkpoints += smoke_check.bytes_a_task(pending.planned.config) * (
                pending.planned.run.tasks - pending.kept_tasks
            )
    problems.raise_any()
    _check_disk([(cache_folder(), sum(entry.bytes for entry in entries)), (runs[0].folder.results, checkpoints)])

    for entry in entries:
        with problems.noted():
            entry.fill(decoding(entry.listing.name, len(entry.listing)))
    problems.raise_any()


def find_images(runs: Sequence[PendingRun]) -> list[CacheEntry]:
    """Check that every image is there, and tell each run its place in the cache."""
    stamps: dict[str, str] = {}
    entries, problems, advice = {}, [], []
    for pending in runs:
        pending.stamps = stamps
        config = pending.planned.config
        for listing, format, is_tested in needed_images(config):
            if listing.fingerprint not in stamps:
                missing, stamps[listing.fingerprint] = survey(listing)
                if missing:
                    problems.append(describe_missing(listing, missing))
                    advice += [f"To get them: {config.dataset.how_to_get}"] if config.dataset.how_to_get else []
            entry = cache_entry(listing, format, stamps[listing.fingerprint], is_tested=is_tested)
            entries[entry.path] = entry
    if problems:
        raise UserError("\n".join([*problems, *dict.fromkeys(advice)]))
    return list(entries.values())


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
