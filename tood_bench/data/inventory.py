"""What a data root has of a benchmark. The lists decide, so no marker can claim more than is there."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from tood_bench.data.benchmarks import Benchmark
from tood_bench.data.cache import damaged_images
from tood_bench.data.checks import check_labels, overlaps
from tood_bench.data.contents import Advance, missing_files
from tood_bench.data.listing import Listing, read_list
from tood_bench.errors import UserError


@dataclass
class ListState:
    """The state of one list and its images."""

    name: str
    file: Path
    official: int | None
    listing: Listing | None = None
    fault: str | None = None
    """Why the list cannot be used."""
    missing: list[str] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)

    @property
    def wrong_length(self) -> str | None:
        if not self.listing or self.official in (None, len(self.listing)):
            return None
        return f"{self.file} lists {len(self.listing):,} images, and the official list {self.official:,}."

    def problems(self) -> list[str]:
        missing = [f"{file} is missing." for file in self.missing]
        if self.listing and len(missing) == len(self.listing) > 1:
            missing = [f"All {len(missing):,} images of {self.file} are missing, such as {self.missing[0]}."]
        return [*filter(None, (self.fault, self.wrong_length)), *missing, *self.damaged]


def take_stock(benchmark: Benchmark, root: Path, name: str) -> ListState:
    state = ListState(name, root / benchmark.list_file(name), benchmark.lists[name])
    if not state.file.is_file():
        state.fault = f"{state.file} is missing."
        return state
    try:
        state.listing = read_list(name, state.file, root / benchmark.image_folder(name), is_ood=name in benchmark.ood)
    except UserError as error:
        state.fault = str(error)
    else:
        state.missing = missing_files(state.listing)
    return state


def verify(benchmark: Benchmark, root: Path, decoding: Callable[[str, int], Advance]) -> list[ListState]:
    """Reads every list and decodes every image. It neither writes nor trusts the cache."""
    states = [take_stock(benchmark, root, name) for name in benchmark.lists]
    listings = [state.listing for state in states if state.listing]
    shared = dict(overlaps(listings, has_own=False))
    for state in states:
        if (listing := state.listing) is None:
            continue
        state.fault = shared.get(listing)
        try:
            if state.name in benchmark.splits:
                check_labels(listing, benchmark.classes)
        except UserError as error:
            state.fault = f"{state.file}: {error}"
        missing = set(state.missing)
        if rows := [row for row, file in enumerate(listing.files()) if file not in missing]:
            present = replace(listing, paths=[listing.paths[row] for row in rows], labels=listing.labels[rows])
            state.damaged = damaged_images(present, decoding(state.name, len(rows)))
    return states
