"""`tood-bench run`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import typer

from tood_bench.cli.status import learner_labels
from tood_bench.cli.terminal import console, count, print_table, say
from tood_bench.errors import UserError
from tood_bench.records import Failure
from tood_bench.runner import slurm
from tood_bench.runner.assignments import Assignment, assignments
from tood_bench.store import Entry, Store
from tood_bench.suite.jobs import Plan


@dataclass(frozen=True)
class Placement:
    devices: str
    jobs: int | None
    cluster: slurm.Resources | None


def show_plan(plan: Plan, results: Path, db: str | None) -> None:
    planned = assignments(plan, results, Store.existing(results, db))
    queued = slurm.queued_runs(results)
    rows, labels = [], learner_labels([job.run for job in plan.jobs])
    for each in planned:
        run = each.job.run
        state = "to train" if not each.kept_tasks else "to score" if each.kept_tasks == run.tasks else "to resume"
        state = "done" if not each.pending else "on Slurm" if run.id in queued else state
        rows.append([run.id, run.dataset, labels[run.id], run.seed, state, f"{each.images_to_train:,}"])
    unit = _unit(planned)
    print_table(["run", "dataset", "learner", "seed", "state", unit], rows, right=["seed", unit])
    done, images = sum(not each.pending for each in planned), sum(each.images_to_train for each in planned)
    scores = sum(len(job.scores) for job in plan.jobs)
    console().print(
        f"{plan.name}: {count(len(planned), 'run')} for {count(scores, 'result')}, {done} done. "
        f"The rest will train on about {images:,} {unit}."
    )
    if missing := plan.missing_data:
        say(f"{missing}\nUntil then, the counts above are those of the official lists, and the ids will change.")


def run_plan(plan: Plan, results: Path, db: str | None, placement: Placement, save_every: float) -> None:
    if plan.missing_data:
        raise UserError(plan.missing_data)
    with slurm.submission_lock(results, placement.cluster):
        queued = slurm.queued_runs(results)  # Before the database, or a job that ends in between would run twice.
        unfinished = [each for each in assignments(plan, results, Store.existing(results, db)) if each.pending]
        to_do = [each for each in unfinished if each.job.run.id not in queued]
        for each in to_do:
            each.seconds_between_saves = save_every
        slots = _prepare(to_do, placement) if to_do else []
        store = Store(results, db)
        _register(plan, to_do, store)
        if to_do and placement.cluster:
            array = slurm.submit(to_do, plan.folder, placement.devices, placement.cluster)
            say(f"Submitted {count(len(to_do), 'run')} as Slurm job {array}.")
    if to_do and not placement.cluster:
        _work(to_do, slots, store)
    elif not unfinished:
        say(f"All {count(len(plan.jobs), 'run')} of {plan.name} are finished: nothing to train.")
    if on_slurm := len(unfinished) if placement.cluster else len(unfinished) - len(to_do):
        say(f"On Slurm: {count(on_slurm, 'run')}. You can log out; run, status and report collect what has finished.")
    planned = {score.id for job in plan.jobs for score in job.scores}
    conclude(store, [entry for entry in store.entries() if entry.score.id in planned])


def conclude(store: Store, entries: Sequence[Entry]) -> None:
    """Print the table of what finished, then each failure. Any failure sets the exit status."""
    from tood_bench.report import terminal_tables

    if results := store.results(entries):
        for table in terminal_tables(results):
            console().print(table)
    exit_on_failures(entries)


def exit_on_failures(entries: Sequence[Entry]) -> None:
    failures: dict[tuple[str, str | None], list[str]] = {}
    for entry in (each for each in entries if each.state == "failed"):
        label = f"{entry.run.dataset} {entry.run.learner} seed {entry.run.seed}"
        failures.setdefault((label, entry.error), []).append(entry.score.calibrator)
    for (label, error), calibrators in failures.items():
        say(f"Failed: {label} ({', '.join(dict.fromkeys(calibrators))}): {error}")
    if failures:
        raise typer.Exit(1)


def _unit(planned: Sequence[Assignment]) -> str:
    return "rows" if planned[0].job.run.kind == "regression" else "images"


def _prepare(to_do: Sequence[Assignment], placement: Placement) -> list[str]:
    """Check all that can be checked, and give the device of each slot."""
    from tood_bench.cli.progress import add_bar, bars
    from tood_bench.runner.hardware import choose_device
    from tood_bench.runner.preflight import prepare

    names = [] if placement.cluster else [name.strip() for name in placement.devices.split(",")]
    devices = [str(choose_device(name)) for name in names]
    with bars() as progress:
        prepare(to_do, lambda name, size: add_bar(progress, f"Decoding {name}", size))
    slots = min(placement.jobs or len(devices), len(to_do)) if devices else 0
    return [devices[slot % len(devices)] for slot in range(slots)]


def _register(plan: Plan, to_do: Sequence[Assignment], store: Store) -> None:
    records = [record for job in plan.jobs for record in job.records(plan.name)]
    for job in (each.job for each in to_do):
        records += [Failure(job.run.id, None), *(Failure(job.run.id, None, score.id) for score in job.scores)]
    store.write(records, {name: version for job in plan.jobs for name, version in job.versions().items()})


def _work(to_do: Sequence[Assignment], slots: Sequence[str], store: Store) -> None:
    from tood_bench.cli.progress import RunDisplay, bars
    from tood_bench.runner import pool

    images = sum(each.images_to_train for each in to_do)
    work = f"about {images:,} {_unit(to_do)} to train on" if images else "nothing to train, only to score"
    say(f"{count(len(to_do), 'run')} on {', '.join(slots)}: {work}.")
    with bars() as progress:
        display = RunDisplay(progress, to_do, store)
        if len(slots) == 1:
            pool.run_here(to_do, slots[0], display)
        else:
            pool.run_in_processes(to_do, slots, display)
