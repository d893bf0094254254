"""Brings a database to the current schema."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, inspect, text

from tood_bench.errors import UserError

if TYPE_CHECKING:
    from alembic.config import Config

LATEST_REVISION = "0002"
"""Known here, so that opening a current database need not import Alembic."""

_OURS = {"alembic_version", "runs", "cells"}
"""Other programs use Alembic too, so its table alone proves nothing."""


def is_current(connection: Connection) -> bool:
    if not _OURS.issubset(inspect(connection).get_table_names()):
        return False
    return _revision(connection) == LATEST_REVISION


def alembic_config(connection: Connection) -> Config:
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    return config


def upgrade(connection: Connection, name: str) -> str | None:
    """Gives the revision that it had."""
    from alembic import command
    from alembic.util import CommandError

    tables = inspect(connection).get_table_names()
    if tables and not _OURS.issubset(tables):
        raise UserError(f"{name} holds another program's tables. Choose another place for the results.")
    before = _revision(connection) if tables else None
    try:
        command.upgrade(alembic_config(connection), "head")
    except CommandError as error:
        raise UserError(f"{name} was written by a newer tood-bench. Upgrade tood-bench to open it.") from error
    return before


def _revision(connection: Connection) -> str | None:
    return connection.scalar(text("SELECT version_num FROM alembic_version"))
