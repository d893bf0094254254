"""Records as files. Workers post them, and one process at a time moves them into the database."""

import json
import time
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import get_args

from tood_bench.errors import UserError
from tood_bench.files import write_atomically
from tood_bench.records import Record

MANIFEST = "Manifest"
"""The kind of an export's first line, which describes the file and is no record."""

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
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise UserError(f"{path}, line {number}, is not a record of results: {error}") from error


class Inbox:
    def __init__(self, results: Path) -> None:
        self.folder = results / "inbox"

    def post(self, records: Iterable[Record]) -> None:
        """The records reach the database together or not at all, and after those posted before them."""
        name = f"{time.time_ns():020d}-{uuid.uuid4().hex[:8]}.jsonl"
        write_atomically(self.folder / name, "".join(map(as_line, records)).encode())

    def waiting(self) -> list[Path]:
        # Copying a folder through macOS leaves a hidden ._ file beside each one.
        return sorted(self.folder.glob("[!.]*.jsonl"))
