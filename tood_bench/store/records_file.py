"""Results as one file of JSON lines: a manifest, then the records of each run."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tood_bench import records
from tood_bench.errors import UserError
from tood_bench.store.history import History
from tood_bench.store.inbox import MANIFEST, as_line, read_records

FORMAT = 2
"""Each format only adds fields that have defaults, so the earlier ones read as they are."""


@dataclass(frozen=True)
class Contents:
    histories: list[History]
    versions: dict[str, str]
    """The current version of each method, without which outdated results would pass for finished ones."""


def export_lines(contents: Contents) -> list[str]:
    lines = [as_line(record) for history in contents.histories for record in history]
    checksum = _checksum(line.encode() for line in lines)
    manifest = {"record": MANIFEST, "format": FORMAT, "checksum": checksum, "versions": contents.versions}
    return [json.dumps(manifest, separators=(",", ":")) + "\n", *lines]


def read_export(path: Path) -> Contents:
    with path.open("rb") as file:
        try:
            manifest = json.loads(file.readline())
        except ValueError:
            manifest = None
        if not isinstance(manifest, dict) or manifest.get("record") != MANIFEST:
            raise UserError(f"{path} is not a file from tood-bench export --records.")
        if manifest.get("format") not in range(1, FORMAT + 1):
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


def _checksum(lines: Iterable[bytes]) -> str:
    """Line endings do not count, since git and shells change them."""
    hashed = hashlib.sha256()
    for line in lines:
        hashed.update(line.strip())
    return hashed.hexdigest()[:16]
