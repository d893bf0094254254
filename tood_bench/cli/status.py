"""`tood-bench status`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tood_bench.cli.terminal import console, count, duration, print_lines, say
from tood_bench.records import Run
from tood_bench.registry.source import find_modules_in, is_edited
from tood_bench.store import Selection, Store, StoreEntry, distinguish
from tood_bench.upkeep.status import STATES, Activity, RunStatus, by_run, run_status

HEADER = ("run", "dataset", "learner", "seed", "state", "tasks", "results", "device", "precision", "time", "note")


def show_status(results: Path, db: str | None, selection: Selection) -> None:
    activity = Activity.of(results)
    store = Store.existing(results, db)
    entries = store.entries() if store else []
    if store is None or not entries:
        say(f"There are no runs in {store.name if store else results} yet. Start with: tood-bench run demo")
        return
    statuses = [run_status(of_run, activity) for of_run in by_run(selection.checked(entries, store.name))]
    labels = learner_labels([each.run for each in statuses])
    print_lines(HEADER, (_row(each, labels[each.run.id]) for each in statuses))

    states = Counter(each.state for each in statuses)
    tally = ", ".join(f"{states[state]:,} {state}" for state in STATES if states[state])
    console().print(f"{count(len(statuses), 'run')}: {tally}.")
    warn_of_edits(entries)
    if activity.blind and states["submitted"]:
        say(activity.blind)
    if states["unfinished"] or states["failed"] or (states["not started"] and not activity.locked):
        say("To go on with a run that has stopped, run its suite again. `clean --unfinished` frees one that you drop.")


def warn_of_edits(entries: Sequence[StoreEntry]) -> None:
    """Only a `run` outdates results, since a module of the same name in this folder may be another one."""
    find_modules_in(Path.cwd())
    for method, version in sorted({pair for entry in entries if entry.state != "outdated" for pair in entry.versions}):
        name = method.partition(":")[2]
        if ":" in name and is_edited(name.partition(":")[0], version):
            say(f"{name} has been edited since its results were made. Run its suite again before you use them.")


def learner_labels(runs: Sequence[Run]) -> dict[str, str]:
    """By run id, the learner with the settings that tell the run from others of its dataset and learner."""
    groups: dict[tuple[str, str], list[Run]] = {}
    for run in runs:
        groups.setdefault((run.dataset, run.learner), []).append(run)
    return {
        run.id: f"{run.learner} {variant}".strip()
        for group in groups.values()
        for run, variant in zip(group, distinguish([run.settings for run in group]), strict=True)
    }


def _row(each: RunStatus, learner: str) -> list[str]:
    run, progress = each.run, each.progress
    tasks = progress.trained_tasks if progress else run.tasks if each.finished else 0
    trained_on = (
        [progress.devices_text, progress.precision, duration(progress.train_seconds)] if progress else ["-"] * 3
    )
    counts = [f"{tasks}/{run.tasks}", f"{each.finished}/{each.results}"]
    return [run.id, run.dataset, learner, str(run.seed), each.state, *counts, *trained_on, each.note]
