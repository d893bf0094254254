import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of reference material: real outputs with their known answers."""
    if not os.environ.get("TOOD_BENCH_SHARED"):
        pytest.skip("TOOD_BENCH_SHARED does not name the folder of reference material")
    return Path(os.environ["TOOD_BENCH_SHARED"])
