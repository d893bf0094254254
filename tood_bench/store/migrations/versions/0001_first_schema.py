"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _table(table: str, keys: int, parent: tuple[str, str] | None, **kinds: type[sa.types.TypeEngine]) -> None:
    """The first `keys` columns are the primary key, and `parent` is a column with the table that it points to."""
    columns = [sa.Column(name, kind, nullable=name in ("error", "finished")) for name, kind in kinds.items()]
    constraints: list[sa.Constraint] = [sa.PrimaryKeyConstraint(*list(kinds)[:keys], name=f"pk_{table}")]
    if parent:
        constraints.append(sa.ForeignKeyConstraint([parent[0]], [f"{parent[1]}.id"], name=f"fk_{table}_{parent[0]}"))
    op.create_table(table, *columns, *constraints)


def upgrade() -> None:
    text, whole, big, real, json = sa.Text, sa.Integer, sa.BigInteger, sa.Double, sa.JSON
    of_run, of_evaluation, of_score = ("run_id", "runs"), ("evaluation_id", "evaluations"), ("score_id", "scores")
    # fmt: off
    _table("runs", 1, None, id=text, kind=text, dataset=text, learner=text, seed=big, tasks=whole, settings=json,
           methods=json, error=text)
    _table("progress", 1, of_run, run_id=text, trained_tasks=whole, device=text, precision=text, versions=json,
           started=text, finished=text, train_seconds=real, train_images=big, weights=json)
    _table("evaluations", 1, of_run, id=text, run_id=text, settings=json, sets=json, caveats=json)
    _table("evaluation_steps", 2, of_evaluation, evaluation_id=text, checkpoint=whole, facts=json, seconds=real)
    _table("scores", 1, of_evaluation, id=text, evaluation_id=text, calibrator=text, settings=json, version=text,
           caveats=json, error=text)
    _table("score_steps", 2, of_score, score_id=text, checkpoint=whole, facts=json)
    _table("cells", 4, of_score, score_id=text, checkpoint=whole, ood_set=text, task=whole, auroc=real, fpr95=real,
           aupr_in=real, aupr_out=real)
    _table("memberships", 2, of_score, suite=text, score_id=text)
    _table("methods", 1, None, name=text, version=text)
    # fmt: on
