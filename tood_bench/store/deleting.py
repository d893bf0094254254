"""Takes results out of suites, and out of the database once no suite holds them."""

from collections.abc import Collection

from sqlalchemy import delete, select

from tood_bench.store import models
from tood_bench.store.database import Store


def delete_results(store: Store, members: Collection[tuple[str, str]]) -> set[str]:
    """Each member is a suite and a score id. Gives the runs that are gone with them."""
    with store.writing() as session:

        def has(table: type[models.Base], **where: str) -> bool:
            return session.scalars(select(table).filter_by(**where).limit(1)).first() is not None

        def drop(row: type[models.Base], own: str, key: str, *parts: type[models.Base]) -> None:
            for table in parts:
                session.execute(delete(table).filter_by(**{key: own}))
            session.execute(delete(row).filter_by(id=own))

        gone = set()
        for suite, score_id in members:
            session.execute(delete(models.MembershipRow).filter_by(suite=suite, score_id=score_id))
            score = session.get(models.ScoreRow, score_id)
            if score is None or has(models.MembershipRow, score_id=score_id):
                continue
            evaluation = session.get_one(models.EvaluationRow, score.evaluation_id)
            evaluation_id, run_id = evaluation.id, evaluation.run_id
            drop(models.ScoreRow, score_id, "score_id", models.CellRow, models.ScoreStepRow)
            if not has(models.ScoreRow, evaluation_id=evaluation_id):
                drop(models.EvaluationRow, evaluation_id, "evaluation_id", models.EvaluationStepRow)
            if not has(models.EvaluationRow, run_id=run_id):
                drop(models.RunRow, run_id, "run_id", models.TrainingStepRow, models.ProgressRow)
                gone.add(run_id)
        return gone
