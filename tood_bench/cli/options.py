"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting, as in training.epochs=1.")
]
Suite = Annotated[str, Argument(metavar="SUITE", help="A YAML file, or the name of a bundled suite.")]
Results = Annotated[Path, Option(metavar="DIR", help="The folder of the database and the checkpoints.")]
Database = Annotated[
    str | None, Option("--db", metavar="URL", envvar="TOOD_BENCH_DB", help="A PostgreSQL database in place of SQLite.")
]
DataRoot = Annotated[Path, Option(metavar="DIR", envvar="TOOD_BENCH_DATA", help="A data root in OpenOOD's layout.")]
Names = Annotated[list[str] | None, Option(metavar="NAME", help="Only this one. May be repeated.")]
BenchmarkName = Annotated[str, Argument(metavar="BENCHMARK", help="cifar10, cifar100, imagenet200 or imagenet.")]

RESULTS, DATA = Path("results"), Path("data")
