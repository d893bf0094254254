"""Puts records into the tables. Writing a record twice is the same as writing it once."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any

from sqlalchemy import delete, insert, select, update
from sqlalchemy.orm import Session

from tood_bench import records
from tood_bench.scoring.summary import DETECTION_METRICS
from tood_bench.store import models

ROW_OF_RECORD: dict[type, type[models.Base]] = {
    records.Run: models.RunRow,
    records.Progress: models.ProgressRow,
    records.TrainingStep: models.TrainingStepRow,
    records.Evaluation: models.EvaluationRow,
    records.Score: models.ScoreRow,
    records.Membership: models.MembershipRow,
    records.EvaluationStep: models.EvaluationStepRow,
    records.ScoreStep: models.ScoreStepRow,
}


def write_records(session: Session, batch: Iterable[records.Record]) -> None:
    for record in batch:
        if isinstance(record, records.Failure):
            table: Any = models.ScoreRow if record.score_id else models.RunRow
            session.execute(update(table).filter_by(id=record.score_id or record.run_id).values(error=record.error))
            continue
        is_old_news = isinstance(record, records.Progress) and not _make_way(session, record)
        if is_old_news or isinstance(record, records.Replacement):
            continue
        values = {field.name: getattr(record, field.name) for field in fields(record) if field.name != "cells"}
        session.merge(ROW_OF_RECORD[type(record)](**values))
        session.flush()
        if isinstance(record, records.ScoreStep):
            _write_cells(session, record)


def has_owners(session: Session, batch: Sequence[records.Record]) -> bool:
    """Whether every run, evaluation and score that the records refer to is stored, or is among them."""
    given = {getattr(record, "id", None) for record in batch}
    tables = {"run_id": models.RunRow, "evaluation_id": models.EvaluationRow, "score_id": models.ScoreRow}
    owners = {(table, getattr(record, key, None)) for record in batch for key, table in tables.items()}
    return all(owner is None or owner in given or session.get(table, owner) for table, owner in owners)


def write_versions(session: Session, versions: dict[str, str]) -> None:
    for name, version in versions.items():
        session.merge(models.MethodRow(name=name, version=version))


def clear_withdrawn(session: Session, batch: Sequence[records.Record]) -> None:
    """A score that is asked for again loses its withdrawn numbers, and is then simply unfinished."""
    planned = {records.WITHDRAWN + record.id: record.id for record in batch if isinstance(record, records.Score)}
    for row in [row for row in session.scalars(select(models.MethodRow)) if row.name in planned]:
        for table in (models.CellRow, models.ScoreStepRow):
            session.execute(delete(table).filter_by(score_id=planned[row.name]))
        session.delete(row)


def first_difference(ours: Sequence[str], theirs: Sequence[str]) -> int | None:
    """The first checkpoint at which two trainings of one run have different weights."""
    return next((number for number, pair in enumerate(zip(ours, theirs, strict=False)) if pair[0] != pair[1]), None)


def _make_way(session: Session, progress: records.Progress) -> bool:
    """Drop the rows of checkpoints that were trained again with another outcome. False if there is no news."""
    stored = session.get(models.ProgressRow, progress.run_id)
    if stored is None:
        return True
    first = first_difference(stored.weights, progress.weights)
    if first is None:
        return progress.trained_tasks >= stored.trained_tasks
    evaluations = select(models.EvaluationRow.id).filter_by(run_id=progress.run_id)
    scores = select(models.ScoreRow.id).where(models.ScoreRow.evaluation_id.in_(evaluations))
    for table in (models.CellRow, models.ScoreStepRow):
        session.execute(delete(table).where(table.score_id.in_(scores), table.checkpoint >= first))
    step = models.EvaluationStepRow
    session.execute(delete(step).where(step.evaluation_id.in_(evaluations), step.checkpoint >= first))
    curves = models.TrainingStepRow
    session.execute(delete(curves).where(curves.run_id == progress.run_id, curves.checkpoint >= first))
    return True


def _write_cells(session: Session, step: records.ScoreStep) -> None:
    place = {"score_id": step.score_id, "checkpoint": step.checkpoint}
    session.execute(delete(models.CellRow).filter_by(**place))
    rows = [
        {**place, "ood_set": name, "task": task, **dict(zip(DETECTION_METRICS, values, strict=True))}
        for name, tasks in step.cells.items()
        for task, values in enumerate(tasks)
    ]
    if rows:
        session.execute(insert(models.CellRow), rows)
