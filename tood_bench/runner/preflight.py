"""All that can be checked before any training: images, disk, and whether each method can work at all."""

import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from tood_bench.data.cache import Advance, CacheEntry, cache_folder, describe_missing, survey
from tood_bench.errors import UserError
from tood_bench.runner.assignments import Assignment
from tood_bench.runner.images import cache_entry, needed_images
from tood_bench.runner.rehearsal import Rehearsal
from tood_bench.suite.entries import Problems

Decoding = Callable[[str, int], Advance]
"""Given a set's name and size, shows a bar and gives the function that moves it."""


def prepare(assignments: Sequence[Assignment], decoding: Decoding) -> None:
    """Raises `UserError` with every problem of the first kind that has any."""
    continual = [assignment for assignment in assignments if assignment.job.run.kind == "continual"]
    entries = [entry for entry in find_images(continual) if not entry.is_filled]

    problems, rehearsal, checkpoints = Problems(), Rehearsal(), 0
    for assignment in continual:
        with problems.noted():
            checkpoints += rehearsal.bytes_a_task(assignment.job.recipe) * (
                assignment.job.run.tasks - assignment.kept_tasks
            )
    problems.raise_any()
    if continual:
        _check_disk(
            [(cache_folder(), sum(entry.bytes for entry in entries)), (continual[0].folder.results, checkpoints)]
        )

    for entry in entries:
        with problems.noted():
            entry.fill(decoding(entry.listing.name, len(entry.listing)))
    problems.raise_any()


def find_images(assignments: Sequence[Assignment]) -> list[CacheEntry]:
    """Check that every image is there, and tell each assignment its place in the cache."""
    stamps: dict[str, str] = {}
    entries, problems, advice = {}, [], []
    for assignment in assignments:
        assignment.stamps = stamps
        recipe = assignment.job.recipe
        for listing, format, is_tested in needed_images(recipe):
            if listing.fingerprint not in stamps:
                missing, stamps[listing.fingerprint] = survey(listing)
                if missing:
                    problems.append(describe_missing(listing, missing))
                    advice += [f"To get them: {recipe.dataset.how_to_get}"] if recipe.dataset.how_to_get else []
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
