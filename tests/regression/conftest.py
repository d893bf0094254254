import csv
import io

import numpy as np
import pytest

from tood_bench.cli import main


@pytest.fixture
def houses():
    """A header and 70 rows of text, as a clean CSV holds them."""
    random = np.random.default_rng(0)
    area, rooms, tax = random.uniform(30, 200, 70), random.integers(1, 7, 70), random.uniform(-0.1, 0.3, 70)
    price = 21 * area + 100 * rooms + random.normal(0, 90, 70)
    rows = [[f"{a:.1f}", str(n), f"{t:.2f}", f"{p:.2f}"] for a, n, t, p in zip(area, rooms, tax, price, strict=True)]
    return [["area", "rooms", "tax_rate", "price"], *rows]


@pytest.fixture
def command(tmp_path, capsys):
    """Runs the command line on a results folder of the test's own, and gives its status and both outputs."""

    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            main([*map(str, arguments), "--results", str(tmp_path / "results")])
        return end.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def exported(command):
    def rows(**wanted):
        status, out, _ = command("export")
        assert status == 0
        return [row for row in csv.DictReader(io.StringIO(out)) if wanted.items() <= row.items()]

    return rows
