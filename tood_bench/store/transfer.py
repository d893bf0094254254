"""Results as one file of JSON lines: a manifest, then the records of each run."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from tood_bench import records
from tood_bench.errors import UserError
from tood_bench.settings import plain
from tood_bench.store.database import Store
from tood_bench.store.history import History, read_history, read_versions
from tood_bench.store.inbox import MANIFEST, as_line, read_records
from tood_bench.store.results import Entry, Selection

FORMAT = 1


@dataclass(frozen=True)
class Contents:
    histories: list[History]
    versions: dict[str, str]
    """The current version of each method, without which outdated results would pass for finished ones."""


def export_records(store: Store, selection: Selection, file: TextIO) -> None:
    """Everything stored of the selected results, in any state. Equal stores give equal bytes."""
    entries = selection.checked(store.entries(), store.name)
    if not entries:
        raise UserError(f"There are no results in {store.name} yet. Make some with: tood-bench run demo")
    contents = read_contents(store, entries, selection.suites)
    lines = [as_line(record) for history in contents.histories for record in history]
    checksum = _checksum(line.encode() for line in lines)
    manifest = {"record": MANIFEST, "format": FORMAT, "checksum": checksum, "versions": contents.versions}
    file.write(json.dumps(manifest, separators=(",", ":")) + "\n")
    file.writelines(lines)


def read_contents(store: Store, entries: Sequence[Entry], suites: Sequence[str] = ()) -> Contents:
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
        return Contents(histories, {name: each for name, each in read_versions(session).items() if name in used})


def read_export(path: Path) -> Contents:
    with path.open("rb") as file:
        try:
            manifest = json.loads(file.readline())
        except ValueError:
            manifest = None
        if not isinstance(manifest, dict) or manifest.get("record") != MANIFEST:
            raise UserError(f"{path} is not a file from tood-bench export --records.")
        if manifest.get("format") != FORMAT:
            raise UserError(f"{path} was written by a newer tood-bench. Upgrade tood-bench to open it.")
        if manifest.get("checksum") != _checksum(file) or not isinstance(manifest.get("versions"), dict):
            raise UserError(f"{path} was cut short or changed after it was exported. Copy or export it again.")
    return Contents(_histories(read_records(path)), manifest["versions"])


def _histories(stream: Iterable[records.Record]) -> list[History]:
    histories = []
    for record in stream:
        if isinstance(record, records.Run):
            histories.append(History(record))
        elif isinstance(record, records.Progress):
            histories[-1].progress = record
        else:
            histories[-1].rest.append(record)
    return histories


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


def _checksum(lines: Iterable[bytes]) -> str:
    """Line endings do not count, since git and shells change them."""
    hashed = hashlib.sha256()
    for line in lines:
        hashed.update(line.strip())
    return hashed.hexdigest()[:16]
