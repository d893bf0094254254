"""All that is stored of one run, as records."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from tood_bench import records
from tood_bench.scoring.summary import DETECTION_METRICS
from tood_bench.store import models
from tood_bench.store.reading import as_record


@dataclass
class History:
    run: records.Run
    progress: records.Progress | None = None
    rest: list[records.Record] = field(default_factory=list)
    """Each comes after the record that it refers to."""

    def __iter__(self) -> Iterator[records.Record]:
        return iter([self.run, *([self.progress] if self.progress else []), *self.rest])

    @property
    def weights(self) -> list[str]:
        return self.progress.weights if self.progress else []

    @property
    def finished_scores(self) -> set[str]:
        steps = {(each.score_id, each.checkpoint) for each in self.rest if isinstance(each, records.ScoreStep)}
        return {score for score, _ in steps if all((score, number) in steps for number in range(self.run.tasks))}

    @property
    def versions(self) -> set[tuple[str, str]]:
        """Each method with every version of it that these records come from."""
        scores = (each for each in self.rest if isinstance(each, records.Score))
        images = (pair for each in self.evaluations for pair in each.versions.items())
        return {*self.run.versions.items(), *images, *((f"calibrator:{s.calibrator}", s.version) for s in scores)}

    @property
    def evaluations(self) -> list[records.Evaluation]:
        return [each for each in self.rest if isinstance(each, records.Evaluation)]


def read_history(session: Session, run_id: str) -> History | None:
    row = session.get(models.RunRow, run_id)
    if row is None:
        return None
    progress = session.get(models.ProgressRow, run_id)
    history = History(as_record(records.Run, row), as_record(records.Progress, progress) if progress else None)
    if row.error:
        history.rest.append(records.Failure(run_id, row.error))
    curves = _rows(session, models.TrainingStepRow, "checkpoint", run_id=run_id)
    history.rest += [as_record(records.TrainingStep, each) for each in curves]
    for evaluation in _rows(session, models.EvaluationRow, "id", run_id=run_id):
        steps = _rows(session, models.EvaluationStepRow, "checkpoint", evaluation_id=evaluation.id)
        history.rest.append(as_record(records.Evaluation, evaluation))
        history.rest += [as_record(records.EvaluationStep, step) for step in steps]
        for score in _rows(session, models.ScoreRow, "id", evaluation_id=evaluation.id):
            history.rest += _of_score(session, run_id, score)
    return history


def read_versions(session: Session) -> dict[str, str]:
    return {row.name: row.version for row in _rows(session, models.MethodRow, "name")}


def _of_score(session: Session, run_id: str, score: models.ScoreRow) -> Iterator[records.Record]:
    yield as_record(records.Score, score)
    for membership in _rows(session, models.MembershipRow, "suite", score_id=score.id):
        yield as_record(records.Membership, membership)
    if score.error:
        yield records.Failure(run_id, score.error, score.id)
    cell = models.CellRow
    query = select(cell.ood_set, cell.checkpoint, cell.task, *(getattr(cell, name) for name in DETECTION_METRICS))
    cells: dict[int, dict[str, list[list[float]]]] = {}
    for name, checkpoint, _, *values in sorted(map(tuple, session.execute(query.where(cell.score_id == score.id)))):
        cells.setdefault(checkpoint, {}).setdefault(name, []).append(values)
    for step in _rows(session, models.ScoreStepRow, "checkpoint", score_id=score.id):
        yield records.ScoreStep(score.id, step.checkpoint, cells.get(step.checkpoint, {}), step.facts)


def _rows(session: Session, table: Any, order: str, **where: str) -> list[Any]:
    # Sorted here, since each database has its own order of text.
    return sorted(session.scalars(select(table).filter_by(**where)), key=lambda row: getattr(row, order))
