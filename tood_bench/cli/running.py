"""`tood-bench run`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

import typer

from tood_bench.cli.status import learner_labels
from tood_bench.cli.terminal import console, count, print_lines, say
from tood_bench.errors import UserError
from tood_bench.records import Failure, moment
from tood_bench.runner import slurm
from tood_bench.runner.kinds import KINDS, Kind, load_plan
from tood_bench.runs.pending import PendingRun, RunOptions, pending_runs
from tood_bench.runs.planned import Plan
from tood_bench.store import Store, StoreEntry
from tood_bench.suite.overrides import Overrides


@dataclass(frozen=True)
class Placement:
    devices: str
    jobs: int | None
    cluster: slurm.Resources | None


def planned_for(
    suite: str, settings: Overrides, data_root: str | Path | None, results: Path, db: str | None, *, is_dry_run: bool
) -> Plan:
    from tood_bench.cli.progress import watching

    store = Store.existing(results, db)
    with watching() as watch:
        return load_plan(
            suite, settings, data_root, stored=store.entries() if store else [], is_dry_run=is_dry_run, watch=watch
        )


def show_plan(plan: Plan, results: Path, db: str | None) -> None:
    listed = pending_runs(plan, results, Store.existing(results, db))
    queued = slurm.queued_runs(results)
    rows, labels = [], learner_labels([planned.run for planned in plan.runs])
    for each in listed:
        run = each.planned.run
        state = "to train" if not each.kept_tasks else "to score" if each.kept_tasks == run.tasks else "to resume"
        state = "done" if not each.steps else "on Slurm" if run.id in queued else state
        rows.append([run.id, run.dataset, labels[run.id], run.seed, state, f"{each.images_to_train:,}"])
    unit = KINDS[plan.kind].unit
    print_lines(["run", "dataset", "learner", "seed", "state", unit], rows, right=["seed", unit])
    done, images = sum(not each.steps for each in listed), sum(each.images_to_train for each in listed)
    scores = sum(len(planned.scores) for planned in plan.runs)
    console().print(
        f"{plan.name}: {count(len(listed), 'run')} for {count(scores, 'result')}, {done} done. "
        f"The rest will train on about {images:,} {unit}.{_passes(listed)}"
    )
    if missing := plan.missing_data:
        say(f"{missing}\nUntil then, the counts above are those of the official lists, and the ids will change.")


def run_plan(plan: Plan, results: Path, db: str | None, placement: Placement, options: RunOptions) -> list[StoreEntry]:
    """Gives the plan's results, in any state."""
    if plan.missing_data:
        raise UserError(plan.missing_data)
    with slurm.submission_lock(results, placement.cluster):
        queued = slurm.queued_runs(results)  # Before the database, or a job that ends in between would run twice.
        unfinished = [each for each in pending_runs(plan, results, Store.existing(results, db)) if each.steps]
        to_do = [each for each in unfinished if each.planned.run.id not in queued]
        for each in to_do:
            each.options = options
        slots = _prepare(KINDS[plan.kind], to_do, placement) if to_do else []
        store = Store(results, db)
        _register(plan, to_do, store)
        if to_do and placement.cluster:
            array = slurm.submit(to_do, plan.folder, placement.devices, placement.cluster)
            say(f"Submitted {count(len(to_do), 'run')} as Slurm job {array}.")
    if to_do and not placement.cluster:
        _work(to_do, slots, store, KINDS[plan.kind].unit)
    elif not unfinished:
        say(f"All {count(len(plan.runs), 'run')} of {plan.name} are finished: nothing to train.")
    if on_slurm := len(unfinished) if placement.cluster else len(unfinished) - len(to_do):
        say(f"On Slurm: {count(on_slurm, 'run')}. You can log out; run, status and report collect what has finished.")
    listed = {score.id for planned in plan.runs for score in planned.scores}
    return [entry for entry in store.entries() if entry.score.id in listed]


def conclude(store: Store, entries: Sequence[StoreEntry], suite: str | None = None) -> None:
    """Print the table of what finished, then each failure. Any failure sets the exit status."""
    from tood_bench.report import terminal_tables

    if results := store.results(under_suite(entries, suite) if suite else entries):
        for table in terminal_tables(results):
            console().print(table)
    exit_on_failures(entries)


def under_suite(entries: Sequence[StoreEntry], suite: str) -> list[StoreEntry]:
    return [replace(entry, suites=(suite,)) for entry in entries]


def exit_on_failures(entries: Sequence[StoreEntry]) -> None:
    if lines := failure_lines(entries):
        say("\n".join(lines))
        raise typer.Exit(1)


def failure_lines(entries: Sequence[StoreEntry]) -> list[str]:
    failures: dict[tuple[str, str | None], list[str]] = {}
    for entry in (each for each in entries if each.state == "failed"):
        label = f"{entry.run.dataset} {entry.run.learner} seed {entry.run.seed}"
        failures.setdefault((label, entry.error), []).append(entry.score.calibrator)
    return [
        f"Failed: {label} ({', '.join(dict.fromkeys(names))}): {error}" for (label, error), names in failures.items()
    ]


def _prepare(kind: Kind, to_do: Sequence[PendingRun], placement: Placement) -> list[str]:
    """Check all that can be checked, and give the device of each slot."""
    from tood_bench.cli.progress import watching
    from tood_bench.runner.cards import slots
    from tood_bench.runs.hardware import choose_device

    if any(each.options.tensorboard for each in to_do) and not find_spec("tensorboard"):
        raise UserError("--tensorboard needs its package: pip install tensorboard")
    names = [] if placement.cluster else [name.strip() for name in placement.devices.split(",")]
    devices = [str(choose_device(name)) for name in names]
    if kind.check:
        with watching() as watch:
            kind.stage(kind.check)(to_do, watch)
    return slots(devices, placement.jobs, max(each.device_bytes for each in to_do), len(to_do)) if devices else []


def _passes(runs: Sequence[PendingRun]) -> str:
    images = sum(each.pass_images for each in runs)
    return f" The frozen backbone sees up to {images:,} images, and skips those in its cache." if images else ""


def _register(plan: Plan, to_do: Sequence[PendingRun], store: Store) -> None:
    asked = moment()
    records = [record for planned in plan.runs for record in planned.records(plan.name, asked)]
    for planned in (each.planned for each in to_do):
        records += [
            Failure(planned.run.id, None),
            *(Failure(planned.run.id, None, score.id) for score in planned.scores),
        ]
    store.write(records, {name: version for planned in plan.runs for name, version in planned.versions().items()})


def _work(to_do: Sequence[PendingRun], slots: Sequence[str], store: Store, unit: str) -> None:
    from tood_bench.cli.progress import RunDisplay, bars
    from tood_bench.runner import processes
    from tood_bench.runner.cards import SERVICE, overlapping

    images = sum(each.images_to_train for each in to_do)
    work = f"about {images:,} {unit} to train on" if images else "nothing to train, only to score"
    places = ", ".join(name if jobs == 1 else f"{name} ({jobs} at once)" for name, jobs in Counter(slots).items())
    say(f"{count(len(to_do), 'run')} on {places}: {work}.{_passes(to_do)}")
    with bars() as progress, overlapping(slots) as environment:
        if environment is None:
            say(f"{SERVICE} cannot be started here, so the runs on a card take turns and do not overlap.")
        display = RunDisplay(progress, to_do, store)
        # After a card's fault only a new process can use it.
        if len(slots) == 1 and (len(to_do) == 1 or not slots[0].startswith("cuda")):
            processes.run_here(to_do, slots[0], display)
        else:
            longest_first = sorted(to_do, key=lambda each: -each.work) if len(slots) > 1 else to_do
            processes.Processes(slots, display, environment or {}).run(longest_first)
