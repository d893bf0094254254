from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import make_url
from store.sample import Sample, files, states, trainings

from tood_bench.errors import UserError
from tood_bench.store import Store, models, schema


def test_the_migrations_make_the_models_tables(store):
    with store.reading() as session:
        connection = session.connection()
        assert compare_metadata(MigrationContext.configure(connection), models.Base.metadata) == []
        assert ScriptDirectory.from_config(schema.alembic_config(connection)).get_heads() == [schema.LATEST_REVISION]


def test_a_database_of_the_first_revision_opens_whole(sql, results, db):
    sql(*Path(__file__).with_name("revision_0001.sql").read_text(encoding="utf-8").split(";\n")[:-1])
    store = Store(results, db)
    assert states(store) == {"der-1-1/energy": "finished", "lwf-1-1/energy": "outdated", "wa-1-1/energy": "failed"}
    assert trainings(store) == {"der-1-1/energy": "abc"}
    (result,), sample = store.results(), Sample()
    assert [result.run, result.evaluation, result.score] == list(sample.plan())[:3]
    assert (result.suites, result.progress) == (("main",), next(sample.post(2)))
    assert result.measurements.cells["mnist"][2, 1].tolist() == [99, 0.1 + 0.2, 100 / 3, 1]
    assert store.entries()[2].error == "It ran out of memory."
    assert sql("SELECT version_num FROM alembic_version") == [(schema.LATEST_REVISION,)]


def test_a_newer_database_is_refused(store, sql, results, db):
    sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(UserError, match="written by a newer tood-bench"):
        Store(results, db)
    assert sql("SELECT version_num FROM alembic_version") == [("9999",)]


@pytest.mark.parametrize("table", ["runs", "alembic_version"])
def test_another_programs_database_is_left_alone(sql, results, db, table):
    sql(f"CREATE TABLE {table} (version_num TEXT)", f"INSERT INTO {table} VALUES ('0001')")
    with pytest.raises(UserError, match="another program's tables"):
        Store(results, db)
    assert sql(f"SELECT * FROM {table}") == [("0001",)]


@pytest.mark.parametrize("damage", [lambda old: old[: len(old) // 2], lambda old: b"text" * 99], ids=["cut", "text"])
def test_a_damaged_database_is_left_alone(results, command, damage):
    Sample().into(Store(results))
    (results / "results.db").write_bytes(damage((results / "results.db").read_bytes()))
    before = files(results)
    assert "results.db is damaged" in command("status", status=1)
    assert files(results) == before


def test_reading_creates_nothing(results):
    assert Store.existing(results) is None
    assert not results.exists()


@pytest.mark.parametrize("in_query", [False, True])
def test_a_password_is_never_shown(postgres, command, in_query):
    def address(password):
        url = make_url(postgres)._replace(password=None)
        url = url.update_query_dict({"password": password}) if in_query else url.set(password=password)
        return url.render_as_string(hide_password=False)

    right = make_url(postgres).password
    assert "no runs in postgresql://tests" in (message := command("status", db=address(right)))
    assert right not in message
    assert "password authentication failed" in (message := command("status", db=address("hunter2"), status=1))
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("address", "advice"),
    [
        ("me:hunter2@lab/results", "should look like"),
        ("postgresql://me:hunter2/results", "should look like"),
        ("mysql://me:hunter2@lab/results", "SQLite or PostgreSQL, not mysql"),
        ("postgresql://me:p@hunter2@/results?host={}", "%40"),
        ("postgresql://me:hunter2@/results?host={}", "cannot be used"),
    ],
)
def test_a_bad_address_is_explained_without_its_password(command, tmp_path, address, advice):
    message = command("status", db=address.format(tmp_path), status=1)
    assert advice in message
    assert "hunter2" not in message
