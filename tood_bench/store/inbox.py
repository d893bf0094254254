"""Records as files. Workers post them, and one process at a time moves them into the database."""

import hashlib
import json
import logging
import time
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import get_args

from tood_bench.errors import UserError
from tood_bench.files import write_atomically
from tood_bench.records import Record

MANIFEST = "Manifest"
"""The kind of a file's first line, which describes the file and is no record."""

_KINDS = {kind.__name__: kind for kind in get_args(Record)}


def as_line(record: Record) -> str:
    return json.dumps({"record": type(record).__name__, **vars(record)}, allow_nan=False, separators=(",", ":")) + "\n"


def read_records(path: Path) -> Iterator[Record]:
    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            if not line.strip():
                continue
            try:
                values = json.loads(line)
                if (kind := values.pop("record")) != MANIFEST:
                    yield _KINDS[kind](**values)
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
                raise UserError(f"{path}, line {number}, is not a record of results: {error}") from error


def checksum(lines: Iterable[bytes]) -> str:
    """Line endings do not count, since git and shells change them."""
    hashed = hashlib.sha256()
    for line in lines:
        hashed.update(line.strip())
    return hashed.hexdigest()[:16]


class Inbox:
    def __init__(self, results: Path) -> None:
        self.folder = results / "inbox"

    def post(self, records: Iterable[Record]) -> None:
        """The records reach the database together or not at all, and after those posted before them."""
        name = f"{time.time_ns():020d}-{uuid.uuid4().hex[:8]}.jsonl"
        lines = [as_line(record).encode() for record in records]
        write_atomically(self.folder / name, b"".join([_seal(lines), *lines]))

    def read(self, path: Path) -> list[Record] | None:
        """None if the file is damaged. One from the first release has no checksum."""
        first, *lines = path.read_bytes().splitlines() or [b""]
        try:
            if MANIFEST.encode() not in first[:30] or first == _seal(lines).strip():
                return list(read_records(path)) or None
        except UserError:
            pass
        return None

    def set_aside(self, path: Path) -> None:
        aside = self.folder / "damaged" / path.name
        aside.parent.mkdir(exist_ok=True)
        path.replace(aside)
        logging.getLogger(__name__).warning(f"A damaged file was moved to {aside}. Run its suite to score it again.")

    def waiting(self) -> list[Path]:
        # Copying a folder through macOS leaves a hidden ._ file beside each one.
        return sorted(self.folder.glob("[!.]*.jsonl"))


def _seal(lines: Iterable[bytes]) -> bytes:
    return json.dumps({"record": MANIFEST, "checksum": checksum(lines)}).encode() + b"\n"
