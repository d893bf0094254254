"""Finds the results that their suites have abandoned, and deletes them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tood_bench.files import write_atomically
from tood_bench.runs.folder import RunFolder
from tood_bench.runs.locks import claimed
from tood_bench.runs.planned import Plan
from tood_bench.settings import digest
from tood_bench.store import Store, StoreEntry
from tood_bench.store.database import REPLACED
from tood_bench.store.deleting import delete_results
from tood_bench.store.records_file import export_lines
from tood_bench.store.transfer import read_contents
from tood_bench.upkeep.cleaning import free
from tood_bench.upkeep.status import Activity


class Abandoned(NamedTuple):
    suite: str
    entry: StoreEntry
    reason: str


def abandoned(store: Store, plan: Plan | None) -> list[Abandoned]:
    """With a plan, all of its suite that it does not ask for. Without, no finished result that a main table shows."""
    activity, entries = Activity.of(store.folder), store.entries()
    busy = activity.locked | set(activity.submitted if activity.blind else activity.queued)
    members = [(suite, entry, each.asked) for entry in entries for suite, each in entry.memberships.items()]
    latest: dict[tuple[object, ...], str] = {}
    for suite, entry, asked in members:
        for key in ((suite,), _variants_key(suite, entry)):
            if len(key) == 1 or entry.state == "finished":
                latest[key] = max(asked, latest.get(key, ""))
    planned = {score.id for each in plan.runs for score in each.scores} if plan else set()

    def reason(suite: str, entry: StoreEntry, asked: str) -> str | None:
        if plan:
            return "not in the suite" if suite == plan.name and entry.score.id not in planned else None
        if entry.state == "outdated":
            return "outdated"
        if entry.state != "finished":
            return f"{entry.state}, and not asked for since" if asked < latest[suite,] else None
        return "another variant was asked for since" if asked < latest[_variants_key(suite, entry)] else None

    return [
        Abandoned(suite, entry, why)
        for suite, entry, asked in members
        if entry.run.id not in busy and (why := reason(suite, entry, asked))
    ]


def _variants_key(suite: str, entry: StoreEntry) -> tuple[object, ...]:
    data = [entry.evaluation.settings.get(f"fingerprint.{name}") for name in ("test", "ood")]
    label = entry.memberships[suite].labels.get("calibrator")
    return suite, entry.run.id, *data, entry.score.calibrator, label, "calibrator.tune" in entry.score.settings


def prune(store: Store, results: Sequence[Abandoned]) -> Path:
    """Gives the records file from which `merge` brings their numbers back. Checkpoints do not come back."""
    content = "".join(export_lines(read_contents(store, [each.entry for each in results])))
    backup = store.folder / REPLACED / f"pruned-{digest(content)}.jsonl"
    write_atomically(backup, content.encode())
    for run_id in delete_results(store, [(each.suite, each.entry.score.id) for each in results]):
        folder = RunFolder(store.folder, run_id)
        with claimed(folder) as is_free:
            if is_free and folder.path.exists():
                folder.traceback.unlink(missing_ok=True)
                free(folder)
    return backup
