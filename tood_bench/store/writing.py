"""Puts records into the tables. Writing a record twice is the same as writing it once."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from sqlalchemy import delete, insert, update
from sqlalchemy.orm import Session

from tood_bench import records
from tood_bench.scoring.summary import DETECTION_METRICS
from tood_bench.store import models

ROW_OF_RECORD: dict[type, type[models.Base]] = {
    records.Run: models.RunRow,
    records.Progress: models.ProgressRow,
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
        values = {field.name: getattr(record, field.name) for field in fields(record) if field.name != "cells"}
        session.merge(ROW_OF_RECORD[type(record)](**values))
        session.flush()
        if isinstance(record, records.ScoreStep):
            _write_cells(session, record)


def write_versions(session: Session, versions: dict[str, str]) -> None:
    for name, version in versions.items():
        session.merge(models.MethodRow(name=name, version=version))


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
