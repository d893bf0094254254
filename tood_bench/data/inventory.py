"""What a data root has of a benchmark. The lists decide, so no marker can claim more than is there."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from tood_bench.data.benchmarks import Benchmark
from tood_bench.data.cache import Advance, damaged_images, survey
from tood_bench.data.checks import check_labels, overlaps
from tood_bench.data.listing import Listing, read_list
from tood_bench.errors import UserError


@dataclass
class Stock:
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


def take_stock(benchmark: Benchmark, root: Path, name: str) -> Stock:
    stock = Stock(name, root / benchmark.list_file(name), benchmark.lists[name])
    if not stock.file.is_file():
        stock.fault = f"{stock.file} is missing."
        return stock
    try:
        stock.listing = read_list(name, stock.file, root / benchmark.image_folder(name), is_ood=name in benchmark.ood)
    except UserError as error:
        stock.fault = str(error)
    else:
        stock.missing, _ = survey(stock.listing)
    return stock


def verify(benchmark: Benchmark, root: Path, decoding: Callable[[str, int], Advance]) -> list[Stock]:
    """Reads every list and decodes every image. It neither writes nor trusts the cache."""
    stocks = [take_stock(benchmark, root, name) for name in benchmark.lists]
    listings = [stock.listing for stock in stocks if stock.listing]
    shared = dict(overlaps(listings, has_own=False))
    for stock in stocks:
        if (listing := stock.listing) is None:
            continue
        stock.fault = shared.get(listing)
        try:
            if stock.name in benchmark.splits:
                check_labels(listing, benchmark.classes)
        except UserError as error:
            stock.fault = f"{stock.file}: {error}"
        missing = set(stock.missing)
        if rows := [row for row, file in enumerate(listing.files()) if file not in missing]:
            present = replace(listing, paths=[listing.paths[row] for row in rows], labels=listing.labels[rows])
            stock.damaged = damaged_images(present, decoding(stock.name, len(rows)))
    return stocks
