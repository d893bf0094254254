"""The options of `tood-bench data`."""

from typing import Annotated

import typer
from typer import Option

from tood_bench.cli.options import DATA, BenchmarkName, DataRoot

data = typer.Typer(no_args_is_help=True, help="Fetch and check OpenOOD's data.")


@data.command()
def download(
    benchmark: BenchmarkName,
    data_root: DataRoot = DATA,
    mirror: Annotated[
        str | None,
        Option(
            metavar="URL",
            help="Fetch URL/<set>.zip, and not from Google Drive. Or a whole address, with {name} for the set.",
        ),
    ] = None,
) -> None:
    """Fetch and unpack what the data root lacks of a benchmark."""
    from tood_bench.cli.datasets import download_benchmark

    download_benchmark(benchmark, data_root, mirror)


@data.command()
def verify(benchmark: BenchmarkName, data_root: DataRoot = DATA) -> None:
    """Name all that is missing, damaged or shorter than the official list."""
    from tood_bench.cli.datasets import verify_benchmark

    verify_benchmark(benchmark, data_root)
