"""A run's earlier machines and training curves, an evaluation's image files, and a suite's labels and requests."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("progress", sa.Column("earlier", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("evaluations", sa.Column("images", sa.JSON, nullable=False, server_default="{}"))
    op.add_column("memberships", sa.Column("asked", sa.Text, nullable=False, server_default=""))
    op.add_column("memberships", sa.Column("labels", sa.JSON, nullable=False, server_default="{}"))
    op.create_table(
        "training_steps",
        sa.Column("run_id", sa.Text, nullable=False),
        sa.Column("checkpoint", sa.Integer, nullable=False),
        sa.Column("epochs", sa.JSON, nullable=False),
        sa.Column("watched", sa.JSON, nullable=False),
        sa.Column("steps", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("run_id", "checkpoint", name="pk_training_steps"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_training_steps_run_id"),
    )
