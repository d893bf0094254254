"""The commands, for a notebook or a script. Each is also an attribute of `tood_bench`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tood_bench import report
from tood_bench.cli import running
from tood_bench.errors import UserError
from tood_bench.report.export import Names, selection_of, summaries
from tood_bench.report.grid import Comparison
from tood_bench.report.selection import store_at
from tood_bench.runs.pending import RunOptions
from tood_bench.store import Store, database_url

if TYPE_CHECKING:
    from pandas import DataFrame


def run(
    suite: str | Path,
    settings: Mapping[str, Any] | Sequence[str] = (),
    *,
    results: str | Path = "results",
    data_root: str | Path | None = None,
    db: str | None = None,
    device: str = "auto",
    jobs: int | None = None,
    plain_steps: bool = False,
    replace: bool = False,
    tensorboard: bool = False,
) -> DataFrame:
    """Train and score what a suite lacks, and give its results as `load_results` does.

    `settings` are those of `--set`, as in `{"training.epochs": 1}`. If any result fails, `UserError` names it, once
    the others are stored.
    """
    folder, db = Path(results), database_url(db)
    plan = running.planned_for(str(suite), settings, data_root, folder, db, is_dry_run=False)
    options = RunOptions(may_capture=not plain_steps, may_replace=replace, tensorboard=tensorboard)
    entries = running.run_plan(plan, folder, db, running.Placement(device, jobs, None), options)
    if failures := running.failure_lines(entries):
        raise UserError("\n".join([*failures, "The other results are stored: see tood_bench.load_results."]))
    return summaries(Store(folder, db).results(running.under_suite(entries, plan.name)))


def build_report(
    results: str | Path = "results",
    out: str | Path = "reports",
    *,
    db: str | None = None,
    suite: Names = (),
    dataset: Names = (),
    learner: Names = (),
    baseline: str = "energy",
    pool_orders: bool = False,
) -> Path:
    """Write the tables, the figures and the page, and give the page's path."""
    store = store_at(results, db)
    return report.build_report(
        store, Path(out), selection_of(suite, dataset, learner), Comparison(baseline, pool_orders)
    )
