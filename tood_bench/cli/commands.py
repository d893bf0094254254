"""The commands and their options."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from tood_bench import __version__
from tood_bench.cli.data_commands import data
from tood_bench.cli.deploy_commands import failures, package, predict
from tood_bench.cli.options import DATA, RESULTS, Database, DataRoot, Names, Overrides, Results, Suite
from tood_bench.cli.score_command import score

if TYPE_CHECKING:
    from tood_bench.store import Selection, Store

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def top(version: Annotated[bool, Option("--version", help="Show the version.")] = False) -> None:
    """Out-of-distribution detection in continual learners. Start with: tood-bench run demo"""
    if version:
        print(f"tood-bench {__version__}")
        raise typer.Exit


@app.command()
def run(
    suite: Suite,
    data_root: DataRoot = DATA,
    results: Results = RESULTS,
    settings: Overrides = None,
    device: Annotated[str, Option(metavar="D", help="auto, cpu, mps, cuda, or several, as in cuda:0,cuda:1.")] = "auto",
    jobs: Annotated[
        int | None, Option(min=1, metavar="N", help="Runs at once. By default, what the cards can carry.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the runs and what is left of them.")] = False,
    save_every: Annotated[
        float, Option(min=0, metavar="SECONDS", help="Within a task, save after an epoch once this long has passed.")
    ] = 60,
    plain_steps: Annotated[bool, Option("--plain-steps", help="Do not capture steps as CUDA graphs.")] = False,
    replace: Annotated[
        bool, Option("--replace", help="Let a training that gives other weights replace its run's finished results.")
    ] = False,
    tensorboard: Annotated[bool, Option("--tensorboard", help="Also log each epoch to RESULTS/tensorboard.")] = False,
    db: Database = None,
    slurm: Annotated[bool, Option("--slurm", help="Submit the runs as a Slurm job array, and return.")] = False,
    partition: Annotated[str | None, Option(metavar="NAME", help="With --slurm: the partition.")] = None,
    account: Annotated[str | None, Option(metavar="NAME", help="With --slurm: the account.")] = None,
    gpus: Annotated[int, Option(min=0, metavar="N", help="With --slurm: 1, or 0 to run on CPUs.")] = 1,
    cpus: Annotated[int, Option(min=1, metavar="N", help="With --slurm: cores for each run.")] = 4,
    time: Annotated[str, Option(metavar="LIMIT", help="With --slurm: minutes, or [D-]HH:MM:SS.")] = "12:00:00",
    mem: Annotated[str, Option(metavar="SIZE", help="With --slurm: memory for each run.")] = "16G",
) -> None:
    """Train and score what a suite still lacks, then print its table."""
    from tood_bench.cli import running
    from tood_bench.runner.slurm import Resources
    from tood_bench.runs.pending import RunOptions
    from tood_bench.store import Store

    resources = Resources(partition, account, gpus, cpus, time, mem, jobs) if slurm else None
    plan = running.planned_for(suite, settings or [], data_root, results, db, is_dry_run=dry_run)
    if dry_run:
        running.show_plan(plan, results, db)
        return
    options = RunOptions(save_every, not plain_steps, replace, tensorboard)
    entries = running.run_plan(plan, results, db, running.Placement(device, jobs, resources), options)
    running.conclude(Store(results, db), entries, plan.name)


@app.command()
def report(
    results: Results = RESULTS,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write to.")] = Path("reports"),
    suite: Names = None,
    dataset: Names = None,
    learner: Names = None,
    baseline: Annotated[str, Option(metavar="NAME", help="The calibrator that the others are paired with.")] = "energy",
    pool_orders: Annotated[bool, Option("--pool-orders", help="Count other class orders as repeats.")] = False,
    db: Database = None,
) -> None:
    """Build the tables, the figures and the page from the database."""
    from tood_bench.report import build_report
    from tood_bench.report.grid import Comparison

    page = build_report(
        _store(results, db), out, _selection(suite, dataset, learner), Comparison(baseline, pool_orders)
    )
    print(f"Wrote {page}", file=sys.stderr)


@app.command()
def export(
    results: Results = RESULTS,
    suite: Names = None,
    dataset: Names = None,
    learner: Names = None,
    records: Annotated[bool, Option("--records", help="Everything stored, as JSON lines that merge reads.")] = False,
    db: Database = None,
) -> None:
    """Write each summary value as a row of CSV on standard output."""
    from tood_bench.report import export_csv
    from tood_bench.store.transfer import export_records

    (export_records if records else export_csv)(_store(results, db), _selection(suite, dataset, learner), sys.stdout)


@app.command()
def status(
    results: Results = RESULTS, suite: Names = None, dataset: Names = None, learner: Names = None, db: Database = None
) -> None:
    """List the runs: finished, running, failed and why."""
    from tood_bench.cli.status import show_status

    show_status(results, db, _selection(suite, dataset, learner))


app.command()(score)


@app.command("list")
def list_methods(
    kind: Annotated[str | None, Argument(metavar="[WHAT]", help="A kind, such as learners, or one method.")] = None,
) -> None:
    """Show the suites, datasets, learners, calibrators and backbones, with their settings."""
    from tood_bench.cli.listing import show_catalog

    show_catalog(kind)


@app.command()
def merge(
    sources: Annotated[
        list[Path], Argument(metavar="SOURCE...", help="Results folders, or files from export --records.")
    ],
    results: Results = RESULTS,
    db: Database = None,
) -> None:
    """Add the results of other machines to these."""
    from tood_bench.cli.upkeep import merge_results

    merge_results(sources, results, db)


@app.command()
def clean(
    results: Results = RESULTS,
    suite: Names = None,
    dataset: Names = None,
    learner: Names = None,
    unfinished: Annotated[bool, Option("--unfinished", help="Also free the runs that have not finished.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be freed.")] = False,
    db: Database = None,
) -> None:
    """Free the checkpoints of finished runs. Their results stay."""
    from tood_bench.cli.upkeep import clean_results

    clean_results(_store(results, db), _selection(suite, dataset, learner), unfinished, dry_run)


@app.command()
def prune(
    suite: Annotated[
        str | None, Argument(metavar="[SUITE]", help="Delete all that this suite no longer asks for.")
    ] = None,
    settings: Overrides = None,
    results: Results = RESULTS,
    data_root: DataRoot = DATA,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list them.")] = False,
    db: Database = None,
) -> None:
    """List the abandoned results, and delete them."""
    from tood_bench.cli.running import planned_for
    from tood_bench.cli.upkeep import prune_results
    from tood_bench.errors import UserError

    plan = planned_for(suite, settings or [], data_root, results, db, is_dry_run=True) if suite else None
    if plan and plan.missing_data:
        raise UserError(plan.missing_data)
    prune_results(_store(results, db), plan, is_sure=yes, dry_run=dry_run)


@app.command()
def doctor(
    device: Annotated[str, Option(metavar="D", help="By default every card, or else what a run would take.")] = "auto",
    as_json: Annotated[bool, Option("--json", help="Print all of it as JSON, for a bug report.")] = False,
) -> None:
    """Check that this machine computes rightly, and time it."""
    from tood_bench.cli.doctor import show_diagnosis

    show_diagnosis(device, as_json=as_json)


for command in (failures, package, predict):
    app.command()(command)
app.add_typer(data, name="data")


def _selection(*names: list[str] | None) -> Selection:
    from tood_bench.store import Selection

    return Selection(*(each or () for each in names))


def _store(results: Path, db: str | None) -> Store:
    from tood_bench.cli.status import warn_of_edits
    from tood_bench.errors import UserError
    from tood_bench.store import Store

    if (store := Store.existing(results, db)) is None:
        raise UserError(f"There are no results in {results} yet. Make some with: tood-bench run demo")
    warn_of_edits(store.entries())
    return store
