"""Applies a user's filters, and says what is there when they match nothing."""

from dataclasses import replace

from tood_bench.errors import UserError, suggestion
from tood_bench.settings import plain
from tood_bench.store import Entry, Selection, Store


def no_results(place: object) -> UserError:
    return UserError(f"There are no results in {place} yet. Run a suite first, for example: tood-bench run demo")


def selected_entries(store: Store, selection: Selection) -> list[Entry]:
    """The entries in any state, each under the selected ones of its suites only."""
    entries = store.entries()
    if not entries:
        raise no_results(store.name)
    for kind, wanted, present in (
        ("suite", selection.suites, {suite for entry in entries for suite in entry.suites}),
        ("dataset", selection.datasets, {entry.run.dataset for entry in entries}),
        ("learner", selection.learners, {entry.run.learner for entry in entries}),
    ):
        for name in wanted:
            if plain(name) not in map(plain, present):
                raise UserError(f'{store.name} has no results of the {kind} "{name}". {suggestion(name, present)}')
    chosen = [_under_selected_suites(entry, selection) for entry in entries if entry in selection]
    if not chosen:
        raise UserError(f"No result in {store.name} matches all of the filters. `tood-bench status` lists the runs.")
    return chosen


def _under_selected_suites(entry: Entry, selection: Selection) -> Entry:
    wanted = set(map(plain, selection.suites))
    return replace(entry, suites=tuple(suite for suite in entry.suites if not wanted or plain(suite) in wanted))
