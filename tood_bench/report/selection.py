"""Applies a user's filters."""

from dataclasses import replace
from pathlib import Path

from tood_bench.errors import UserError
from tood_bench.settings import plain
from tood_bench.store import Selection, Store, StoreEntry, database_url


def no_results(place: object) -> UserError:
    return UserError(f"There are no results in {place} yet. Run a suite first, for example: tood-bench run demo")


def selected_entries(store: Store, selection: Selection) -> list[StoreEntry]:
    """The entries in any state, each under the selected ones of its suites only."""
    entries = store.entries()
    if not entries:
        raise no_results(store.name)
    return [_under_selected_suites(entry, selection) for entry in selection.checked(entries, store.name)]


def _under_selected_suites(entry: StoreEntry, selection: Selection) -> StoreEntry:
    wanted = set(map(plain, selection.suites))
    return replace(entry, suites=tuple(suite for suite in entry.suites if not wanted or plain(suite) in wanted))


def store_at(results: str | Path, db: str | None) -> Store:
    """For a call from Python that only reads."""
    if (store := Store.existing(Path(results), database_url(db))) is None:
        raise no_results(results)
    return store
