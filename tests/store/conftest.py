import os
import uuid

import pytest
from sqlalchemy import create_engine, make_url, text
from sqlalchemy.pool import NullPool

from tood_bench.cli import main
from tood_bench.store import Store


@pytest.fixture
def postgres():
    """The address of a new, empty database on the throwaway server."""
    if not os.environ.get("TOOD_BENCH_TEST_POSTGRES"):
        pytest.skip("TOOD_BENCH_TEST_POSTGRES is not set: see tests/store/postgres.sh")
    server, name = make_url(os.environ["TOOD_BENCH_TEST_POSTGRES"]), f"test_{uuid.uuid4().hex}"
    engine = create_engine(server.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.execute(text(f"CREATE DATABASE {name}"))
        yield server.set(database=name).render_as_string(hide_password=False)
        connection.execute(text(f"DROP DATABASE {name} WITH (FORCE)"))
    engine.dispose()


@pytest.fixture(params=["sqlite", "postgres"])
def db(request):
    return request.getfixturevalue("postgres") if request.param == "postgres" else None


@pytest.fixture
def results(tmp_path):
    return tmp_path / "results"


@pytest.fixture
def store(results, db):
    return Store(results, db)


@pytest.fixture
def sql(results, db):
    """Runs statements as another program would."""
    results.mkdir(exist_ok=True)
    address = make_url(db).set(drivername="postgresql+psycopg") if db else f"sqlite:///{results / 'results.db'}"

    def execute(*statements):
        with create_engine(address, poolclass=NullPool).begin() as connection:
            answer = [connection.exec_driver_sql(statement) for statement in statements][-1]
            return answer.all() if answer.returns_rows else None

    return execute


@pytest.fixture
def command(results, capsys):
    """Runs a command on `results`, and gives what it printed."""

    def run(*arguments, db=None, status=0):
        with pytest.raises(SystemExit) as exit:
            main([*map(str, arguments), "--results", str(results), *(["--db", db] if db else [])])
        out, err = capsys.readouterr()
        assert exit.value.code == status, err
        return out + err

    return run
