"""Reads another machine's results without changing them."""

import logging
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from tood_bench.errors import UserError
from tood_bench.records import Record
from tood_bench.store.database import DATABASE_FILE, Store
from tood_bench.store.inbox import Inbox
from tood_bench.store.records_file import Contents, read_export
from tood_bench.store.transfer import read_contents


def read_source(source: Path) -> Contents:
    """A results folder, with what its workers have posted, or a file from `export --records`."""
    if source.is_file():
        if source.name == DATABASE_FILE:
            raise UserError(f"{source} is only a part of the results. Give its folder.")
        return read_export(source)
    if not source.is_dir():
        raise UserError(f"{source} is neither a results folder nor a file.")
    if not (source / DATABASE_FILE).is_file():
        raise UserError(
            f"{source} has no {DATABASE_FILE}. If its results are in PostgreSQL, merge the output of "
            "tood-bench export --records --db URL."
        )
    posted = _posted(source)  # Before the database, or a file that is collected in between would be in neither.
    with tempfile.TemporaryDirectory() as scratch:
        # Migrating and collecting both write, so they happen in a copy.
        copy = Path(scratch) / DATABASE_FILE
        try:
            _copy_database(source / DATABASE_FILE, copy)
            store = Store(copy.parent)
            for batch in posted:
                store.inbox.post(batch)
            store.collect()
            if store.inbox.waiting():
                raise UserError(
                    f"{source / 'inbox'} holds results of runs that {copy} does not know. "
                    "Collect them first, by tood-bench status with the --db that they were run with."
                )
            return read_contents(store, store.entries())
        except UserError as error:
            raise UserError(str(error).replace(scratch, str(source))) from error
        except (sqlite3.DatabaseError, ValueError, KeyError) as error:
            raise UserError(f"{source / DATABASE_FILE} cannot be read: {error}") from error


def _posted(source: Path) -> list[list[Record]]:
    batches, inbox = [], Inbox(source)
    for path in inbox.waiting():
        with suppress(FileNotFoundError):
            if (posted := inbox.read(path)) is None:
                logging.getLogger(__name__).warning(f"{path} is damaged, and is left out.")
            else:
                batches.append(posted)
    return batches


def _copy_database(database: Path, copy: Path) -> None:
    address = f"{database.resolve().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True, timeout=120)) as theirs, closing(sqlite3.connect(copy)) as ours:
            theirs.backup(ours)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname != "SQLITE_READONLY_ROLLBACK":
            raise
        # Its last writer was killed. SQLite undoes that half of a transaction when it opens the copy.
        for suffix in ("", "-journal"):
            shutil.copyfile(f"{database}{suffix}", f"{copy}{suffix}")
    with closing(sqlite3.connect(copy)) as ours:
        (verdict,) = ours.execute("PRAGMA integrity_check(1)").fetchone()
    if verdict != "ok":
        raise sqlite3.DatabaseError(f"it is damaged ({verdict.splitlines()[-1]})")
