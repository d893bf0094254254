"""The results of one folder: an SQLite file in it, or a shared PostgreSQL database."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from sqlalchemy import URL, Engine, create_engine, exc, make_url, select, text
from sqlalchemy.orm import Session
from sqlalchemy.pool import NullPool

from tood_bench.errors import UserError
from tood_bench.files import write_atomically
from tood_bench.records import WITHDRAWN, Failure, Progress, Record, Replacement
from tood_bench.settings import digest
from tood_bench.store import amendments, models, schema
from tood_bench.store.history import read_history, read_versions
from tood_bench.store.inbox import Inbox
from tood_bench.store.reading import read_entries, read_results
from tood_bench.store.records_file import Contents, export_lines
from tood_bench.store.results import Result, Selection, StoreEntry
from tood_bench.store.writing import clear_withdrawn, first_difference, has_owners, write_records, write_versions

DATABASE_FILE = "results.db"
REPLACED = "replaced"
OTHER_WEIGHTS = (
    "Training it again gave other weights, as other hardware or another number of threads does, so its finished "
    "results are kept and these are not. Use another --results folder, or --replace to put this one in their place."
)
_PATIENCE_SECONDS = 120
_WRITERS_LOCK = int.from_bytes(b"tood")


def database_url(given: str | None) -> str | None:
    """None stands for the results folder's own SQLite file."""
    return given or os.environ.get("TOOD_BENCH_DB") or None


class Store:
    def __init__(self, results: Path, url: str | None = None) -> None:
        """Open the database, creating or migrating it as needed."""
        self.folder, self.inbox = results, Inbox(results)
        if url is None:
            results.mkdir(parents=True, exist_ok=True)
        self._engine = _engine(url or URL.create("sqlite", database=str(results / DATABASE_FILE)))
        self.name = _without_secrets(make_url(url)) if url else str(results / DATABASE_FILE)
        with self.reading() as session:
            is_current = schema.is_current(session.connection())
        if not is_current:
            with self.writing() as session:
                if schema.upgrade(session.connection(), self.name) == "0001":
                    _withdraw_amended(session)

    @classmethod
    def existing(cls, results: Path, url: str | None = None) -> Self | None:
        """The store with all that workers have posted to it, or None if nothing was ever run there."""
        if url is None and not (results / DATABASE_FILE).exists():
            return None
        store = cls(results, url)
        if os.access(results, os.W_OK):
            store.collect()
        return store

    def write(self, records: Iterable[Record], versions: dict[str, str] | None = None) -> None:
        """Store the records together or not at all. `versions` become the current ones of their methods."""
        with self.writing() as session:
            records = list(records)
            clear_withdrawn(session, records)
            write_records(session, records)
            write_versions(session, versions or {})

    def collect(self) -> None:
        """Move what workers have posted into the database. What was planned in another one is left for that."""
        for path in self.inbox.waiting():
            with self.writing() as session:
                try:
                    if (posted := self.inbox.read(path)) is None:
                        self.inbox.set_aside(path)
                        continue
                except FileNotFoundError:  # Another command has collected it.
                    continue
                if not has_owners(session, posted):
                    continue
                write_records(session, self._admitted(session, posted))
            path.unlink(missing_ok=True)

    def entries(self, selection: Selection | None = None) -> list[StoreEntry]:
        """Everything that was planned, in any state, in a fixed order."""
        with self.reading() as session:
            return [entry for entry in read_entries(session) if selection is None or entry in selection]

    def results(self, entries: Sequence[StoreEntry] | None = None) -> list[Result]:
        """The numbers of the finished entries. No other state has any, so part of a run is never averaged."""
        finished = [entry for entry in (self.entries() if entries is None else entries) if entry.state == "finished"]
        with self.reading() as session:
            return list(read_results(session, finished))

    def finished_steps(self) -> set[tuple[str, int]]:
        """Each evaluation's and each score's id, with every checkpoint that is stored for it."""
        evaluation, score = models.EvaluationStepRow, models.ScoreStepRow
        query = select(evaluation.evaluation_id, evaluation.checkpoint).union_all(
            select(score.score_id, score.checkpoint)
        )
        with self.reading() as session:
            versions = read_versions(session)
            return {(owner, step) for owner, step in session.execute(query) if WITHDRAWN + owner not in versions}

    @contextmanager
    def reading(self) -> Iterator[Session]:
        try:
            with Session(self._engine) as session:
                yield session
        except exc.DBAPIError as error:
            raise UserError(self._explain(error)) from error

    @contextmanager
    def snapshot(self) -> Iterator[Session]:
        """Reads that all see the same moment. Keep it short: on SQLite, writers wait for it."""
        with self.reading() as session:
            is_sqlite = self._engine.dialect.name == "sqlite"
            session.execute(text("BEGIN" if is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"))
            yield session

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """A transaction beside which nobody else writes."""
        with self.reading() as session, session.begin():
            is_sqlite = self._engine.dialect.name == "sqlite"
            session.execute(text("BEGIN IMMEDIATE" if is_sqlite else f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})"))
            yield session

    def _admitted(self, session: Session, posted: list[Record]) -> list[Record]:
        """Finished numbers may be in a paper. Other weights replace them only on request, and a file keeps them."""
        for progress in (record for record in posted if isinstance(record, Progress)):
            stored = session.get(models.ProgressRow, progress.run_id)
            if stored is None or first_difference(stored.weights, progress.weights) is None:
                continue
            history = read_history(session, progress.run_id)
            if history is None or not history.finished_scores:
                continue
            if Replacement(progress.run_id) not in posted:
                return [Failure(progress.run_id, OTHER_WEIGHTS)]
            versions = {name: read_versions(session).get(name, own) for name, own in sorted(history.versions)}
            content = "".join(export_lines(Contents([history], versions)))
            write_atomically(self.folder / REPLACED / f"{progress.run_id}-{digest(content)}.jsonl", content.encode())
        return posted

    def _explain(self, error: exc.DBAPIError) -> str:
        reason = str(error.orig).strip().splitlines()[0]
        if getattr(error.orig, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return (
                f"{self.name} is damaged ({reason}), and was left as it is.\n"
                "Restore it from a copy, or move it away and run your suites again: "
                "kept checkpoints are scored without training."
            )
        return f"The database {self.name} cannot be used: {reason}"


def _withdraw_amended(session: Session) -> None:
    runs = {entry.run.id for entry in read_entries(session) if entry.score.calibrator in amendments.CALIBRATORS}
    write_versions(session, amendments.withdrawals(filter(None, (read_history(session, each) for each in runs))))


def _without_secrets(address: URL) -> str:
    return str(address.difference_update_query([key for key in address.query if "password" in key.lower()]))


def _engine(url: str | URL) -> Engine:
    try:
        address = make_url(url)
    except exc.ArgumentError, ValueError:
        raise UserError("The database address should look like postgresql://user@host/name.") from None
    if address.get_backend_name() == "sqlite":
        return create_engine(address, poolclass=NullPool, connect_args={"timeout": _PATIENCE_SECONDS})
    if "@" in f"{address.host}{address.database}":  # The rest of the password would be shown as the host.
        raise UserError("In the database address, write an @ within the password as %40.")
    if address.get_backend_name() not in ("postgresql", "postgres"):
        raise UserError(f"Results go into SQLite or PostgreSQL, not {address.get_backend_name()}.")
    try:
        return create_engine(address.set(drivername="postgresql+psycopg"), poolclass=NullPool)
    except ImportError:
        raise UserError("PostgreSQL needs its driver: pip install 'psycopg[binary]'") from None
