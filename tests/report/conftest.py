import shutil

import pytest

from tood_bench.report.continual.grid import grids
from tood_bench.store import Store


@pytest.fixture(scope="session")
def empty_results(tmp_path_factory):
    return Store(tmp_path_factory.mktemp("empty")).folder


@pytest.fixture
def store_of(tmp_path, empty_results):
    def store_of(*batches):
        store = Store(shutil.copytree(empty_results, tmp_path / "results", dirs_exist_ok=True))
        store.write(record for batch in batches for record in batch)
        return store

    return store_of


@pytest.fixture
def grid_of(store_of):
    def grid_of(*batches):
        (grid,) = grids(store_of(*batches).results())
        return grid

    return grid_of
