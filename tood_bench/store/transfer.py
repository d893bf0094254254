"""Takes the records of some results out of a store."""

from collections.abc import Sequence
from typing import TextIO

from tood_bench import records
from tood_bench.errors import UserError
from tood_bench.settings import plain
from tood_bench.store.database import Store
from tood_bench.store.history import read_history, read_versions
from tood_bench.store.records_file import Contents, export_lines
from tood_bench.store.results import Selection, StoreEntry


def export_records(store: Store, selection: Selection, file: TextIO) -> None:
    """Everything stored of the selected results, in any state. Equal stores give equal bytes."""
    entries = selection.checked(store.entries(), store.name)
    if not entries:
        raise UserError(f"There are no results in {store.name} yet. Make some with: tood-bench run demo")
    file.writelines(export_lines(read_contents(store, entries, selection.suites)))


def read_contents(store: Store, entries: Sequence[StoreEntry], suites: Sequence[str] = ()) -> Contents:
    """The records of these entries, under the given suites or else all of theirs."""
    wanted = {owner for entry in entries for owner in (entry.evaluation.id, entry.score.id)}
    histories = []
    for *_, run_id in sorted({(each.run.dataset, each.run.learner, each.run.seed, each.run.id) for each in entries}):
        with store.snapshot() as session:
            history = read_history(session, run_id)
        assert history is not None
        history.rest = [record for record in history.rest if _is_wanted(record, wanted, suites)]
        histories.append(history)
    used = {name for history in histories for name, _ in history.versions}
    with store.reading() as session:
        versions = read_versions(session)
    return Contents(
        histories, {name: each for name, each in versions.items() if name in used or name.startswith(records.WITHDRAWN)}
    )


def _is_wanted(record: records.Record, owners: set[str], suites: Sequence[str]) -> bool:
    match record:
        case records.Evaluation() | records.Score():
            return record.id in owners
        case records.EvaluationStep():
            return record.evaluation_id in owners
        case records.Membership() if suites and plain(record.suite) not in map(plain, suites):
            return False
        case records.ScoreStep() | records.Membership() | records.Failure():
            return record.score_id is None or record.score_id in owners
    return True
