"""Turns rows back into records and results."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import Any

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from tood_bench import records
from tood_bench.outputs import Floats
from tood_bench.scoring.summary import DETECTION_METRICS, GROUPS, Measurements
from tood_bench.store import models
from tood_bench.store.results import Result, State, StoreEntry, versions_of


def as_record[Recorded](kind: type[Recorded], row: models.Base) -> Recorded:
    return kind(**{field.name: getattr(row, field.name) for field in fields(kind)})  # type: ignore[arg-type]


def read_entries(session: Session) -> list[StoreEntry]:
    # Children are read before their parents, so that a run being written beside us cannot leave one orphaned.
    steps = select(models.ScoreStepRow.score_id, func.count()).group_by(models.ScoreStepRow.score_id)
    scored = {row[0]: row[1] for row in session.execute(steps)}
    scores = session.scalars(select(models.ScoreRow)).all()
    evaluations = {row.id: as_record(records.Evaluation, row) for row in session.scalars(select(models.EvaluationRow))}
    runs = {row.id: (as_record(records.Run, row), row.error) for row in session.scalars(select(models.RunRow))}
    progress = {row.run_id: as_record(records.Progress, row) for row in session.scalars(select(models.ProgressRow))}
    current = {row.name: row.version for row in session.scalars(select(models.MethodRow))}
    suites: dict[str, dict[str, records.Membership]] = defaultdict(dict)
    for membership in session.scalars(select(models.MembershipRow)):
        suites[membership.score_id][membership.suite] = as_record(records.Membership, membership)

    entries = []
    for row in scores:
        evaluation = evaluations[row.evaluation_id]
        run, run_error = runs[evaluation.run_id]
        score = as_record(records.Score, row)
        # An evaluation that records its images is judged by them.
        keys = [run.id, row.id, *(each["fingerprint"] for each in evaluation.sets if not evaluation.images)]
        is_withdrawn = any(records.WITHDRAWN + key in current for key in keys)
        state: State
        if is_withdrawn or any(
            current.get(name, own) != own for name, own in versions_of(run, evaluation, score).items()
        ):
            state = "outdated"
        elif scored.get(row.id) == run.tasks:
            state = "finished"
        else:
            state = "failed" if row.error or run_error else "unfinished"
        entries.append(
            StoreEntry(
                suites=tuple(sorted(suites[row.id])),
                run=run,
                progress=progress.get(run.id),
                evaluation=evaluation,
                score=score,
                memberships=suites[row.id],
                scored_checkpoints=scored.get(row.id, 0),
                state=state,
                error=row.error or run_error if state == "failed" else None,
            )
        )
    return sorted(entries, key=lambda e: (e.run.dataset, e.run.learner, e.score.calibrator, e.run.seed, e.score.id))


def read_results(session: Session, entries: Iterable[StoreEntry]) -> Iterator[Result]:
    shared: dict[str, list[Any]] = {}
    for entry in entries:
        if entry.run.id not in shared:
            rows = (
                select(models.TrainingStepRow)
                .filter_by(run_id=entry.run.id)
                .order_by(models.TrainingStepRow.checkpoint)
            )
            shared[entry.run.id] = [as_record(records.TrainingStep, row) for row in session.scalars(rows)]
        if entry.evaluation.id not in shared:
            shared[entry.evaluation.id] = _facts(session, models.EvaluationStepRow, evaluation_id=entry.evaluation.id)
        measurements = Measurements(
            groups={each["name"]: each["role"] for each in entry.evaluation.sets if each["role"] in GROUPS},
            cells=read_cells(session, entry.score.id, entry.run.tasks),
            evaluation_facts=shared[entry.evaluation.id],
            score_facts=_facts(session, models.ScoreStepRow, score_id=entry.score.id),
        )
        if len(measurements.score_facts) < entry.run.tasks or len(measurements.evaluation_facts) < entry.run.tasks:
            continue  # It has been retrained since the entry was read.
        yield Result(
            **{field.name: getattr(entry, field.name) for field in fields(StoreEntry)},
            measurements=measurements,
            training=shared[entry.run.id],
        )


def read_cells(session: Session, score_id: str, tasks: int) -> dict[str, Floats]:
    cell = models.CellRow
    query = select(cell.ood_set, cell.checkpoint, cell.task, *(getattr(cell, name) for name in DETECTION_METRICS))
    cells: dict[str, Floats] = defaultdict(lambda: np.full((tasks, tasks, len(DETECTION_METRICS)), np.nan))
    for name, checkpoint, task, *values in session.connection().execute(query.where(cell.score_id == score_id)):
        cells[name][checkpoint, task] = values
    return dict(cells)


def _facts(session: Session, table: Any, **owner: str) -> list[Any]:
    return list(session.scalars(select(table.facts).filter_by(**owner).order_by(table.checkpoint)))
