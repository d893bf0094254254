"""`tood-bench merge`, `clean` and `prune`."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import typer

from tood_bench.cli.status import learner_labels
from tood_bench.cli.terminal import count, print_lines, say
from tood_bench.errors import some
from tood_bench.runs.planned import Plan
from tood_bench.store import Selection, Store, variants
from tood_bench.store.merging import Merged
from tood_bench.upkeep.cleaning import clean
from tood_bench.upkeep.merging import copy_checkpoints, merge_records
from tood_bench.upkeep.pruning import abandoned, prune


def merge_results(sources: Sequence[Path], results: Path, db: str | None) -> None:
    joined = merge_records(sources, results, db)
    for source, merged in zip(sources, joined.merged, strict=True):
        _describe(source, merged)
    copied = copy_checkpoints(sources, joined)
    if copied.checkpoints:
        say(f"Copied {count(copied.checkpoints, 'checkpoint')} into {results}.")
    if copied.busy_runs:
        say(f"In use or queued: {count(copied.busy_runs, 'run')}. Merge again later to copy the checkpoints.")
    if copied.bare_runs:
        say(f"Without checkpoints here: {count(copied.bare_runs, 'run')}. A new calibrator would retrain them.")


def _describe(source: Path, merged: Merged) -> None:
    news = f"{count(merged.new_runs, 'run')} and {count(merged.new_results, 'finished result')}"
    say(f"{source} has {count(merged.runs, 'run')}. New here: {news}.")
    for conflict in merged.conflicts:
        run = conflict.run
        outcome = (
            "Its finished training replaces the unfinished one here."
            if conflict.took_theirs
            else f"The training here is kept, and the other's later rows remain only in {source}."
        )
        say(
            f"Conflict: {run.dataset} {run.learner} seed {run.seed} ({run.id}) has other weights in {source} "
            f"from checkpoint {conflict.checkpoint} on. {outcome}"
        )
    for each in (each for each in merged.version_conflicts if not each.method.startswith("images:")):
        guess = " It was trained with last, or was here first. Running a suite makes its own version current."
        say(
            f"{each.method} has two versions, and the results of {each.outdated} are kept as outdated. "
            f"{each.current} is current.{guess * each.is_guess}"
        )


def clean_results(store: Store, selection: Selection, unfinished: bool, dry_run: bool) -> None:
    cleaning = clean(store, selection, unfinished=unfinished, dry_run=dry_run)
    if freed := cleaning.freed:
        labels = learner_labels([each.run for each in freed])
        retrained = {True: "for a new calibrator or OOD set", False: "to finish"}
        rows = [
            [run.id, run.dataset, labels[run.id], run.seed, _size(each.bytes), retrained[each.is_finished]]
            for each in freed
            for run in [each.run]
        ]
        print_lines(["run", "dataset", "learner", "seed", "size", "needs retraining"], rows, right=["seed", "size"])
        total = f"{_size(sum(each.bytes for each in freed))} of {count(len(freed), 'run')}"
        say(f"{'Would free' if dry_run else 'Freed'} {total}. The results stay.")
    else:
        say("There is nothing to free.")
    if cleaning.busy:
        say(f"Kept, as in use or queued: {some([run.id for run in cleaning.busy])}.")
    if cleaning.unfinished:
        say(f"Kept, as unfinished: {some([run.id for run in cleaning.unfinished])}. --unfinished frees those too.")
    if cleaning.strangers:
        say(f"Kept, as unknown to {store.name}: {some(cleaning.strangers)} in {store.folder / 'runs'}.")


def prune_results(store: Store, plan: Plan | None, *, is_sure: bool, dry_run: bool) -> None:
    if not (found := abandoned(store, plan)):
        say("No result is abandoned.")
        return
    variant = variants(store.entries())
    rows = [
        [suite, run.id, run.dataset, run.learner, run.seed, entry.score.calibrator, variant[entry.score.id], reason]
        for suite, entry, reason in found
        for run in [entry.run]
    ]
    print_lines(["suite", "run", "dataset", "learner", "seed", "calibrator", "variant", "why"], rows, right=["seed"])
    what = f"{count(len(found), 'result')}, and the checkpoints of runs that have no other"
    if dry_run or not (is_sure or (sys.stdin.isatty() and typer.confirm(f"Delete {what}?", err=True))):
        say(f"Nothing was deleted. --yes deletes these {what}.")
        return
    say(f"Deleted {what}. To get the numbers back: tood-bench merge {shlex.quote(str(prune(store, found)))}")


def _size(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"
