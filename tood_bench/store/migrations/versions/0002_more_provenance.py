"""More of where a result comes from."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("progress", sa.Column("earlier", sa.JSON, nullable=False, server_default="[]"))
