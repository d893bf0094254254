"""Results as one file of JSON lines: a manifest, then the records of each run."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tood_bench import records
from tood_bench.errors import UserError
from tood_bench.store.amendments import withdrawals
from tood_bench.store.history import History
from tood_bench.store.inbox import MANIFEST, as_line, checksum, read_records

FORMAT = 2
"""Each format only adds fields that have defaults, so the earlier ones read as they are."""


@dataclass(frozen=True)
class Contents:
    histories: list[History]
    versions: dict[str, str]
    """The current version of each method, without which outdated results would pass for finished ones."""


def export_lines(contents: Contents) -> list[str]:
    lines = [as_line(record) for history in contents.histories for record in history]
    summed = checksum(line.encode() for line in lines)
    manifest = {"record": MANIFEST, "format": FORMAT, "checksum": summed, "versions": contents.versions}
    return [json.dumps(manifest, separators=(",", ":")) + "\n", *lines]


def read_export(path: Path) -> Contents:
    with path.open("rb") as file:
        try:
            manifest = json.loads(file.readline())
        except ValueError, RecursionError:
            manifest = None
        if not isinstance(manifest, dict) or manifest.get("record") != MANIFEST:
            raise UserError(f"{path} is not a file from tood-bench export --records.")
        if manifest.get("format") not in range(1, FORMAT + 1):
            raise UserError(f"{path} was written by a newer tood-bench. Upgrade tood-bench to open it.")
        if manifest.get("checksum") != checksum(file) or not isinstance(manifest.get("versions"), dict):
            raise UserError(f"{path} was cut short or changed after it was exported. Copy or export it again.")
    histories = _histories(read_records(path))
    return Contents(histories, manifest["versions"] | (withdrawals(histories) if manifest["format"] == 1 else {}))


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
