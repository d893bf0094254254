import os
import sys
from pathlib import Path

import pytest

# The tests' networks are tiny, and threads would only contend with the other test processes.
os.environ["OMP_NUM_THREADS"] = "1"
for name in ("TOOD_BENCH_DATA", "TOOD_BENCH_DB"):
    os.environ.pop(name, None)


@pytest.fixture(scope="session")
def golden():
    return Path(__file__).with_name("golden")


@pytest.fixture(scope="session")
def shared():
    """The folder that holds OpenOOD's official lists, which are not ours to ship."""
    if not os.environ.get("TOOD_BENCH_SHARED"):
        pytest.skip("TOOD_BENCH_SHARED does not name the folder of reference material")
    return Path(os.environ["TOOD_BENCH_SHARED"])


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["TOOD_BENCH_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def colours(tmp_path_factory):
    from small_lab import write_colours

    return write_colours(tmp_path_factory.mktemp("colours"))


@pytest.fixture
def lab(colours, tmp_path, capfd, monkeypatch):
    from small_lab import Lab

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    return Lab(tmp_path, colours, capfd)
