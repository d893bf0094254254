"""The benchmarks still run. Their times are not looked at."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "benchmarks" / "features.py"


@pytest.mark.parametrize(
    ("parts", "features"),
    [
        (["training", "evaluation"], ["Training `der`", "Evaluating"]),
        (["learners", "streaming", "detectors"], ["A task of `wa`", "ImageNet", "`mds`"]),
        (["commands"], ["`report`", "`predict`", "Five regressors"]),
    ],
)
def test_a_part_prints_its_rows(parts, features):
    if "training" in parts:
        pytest.importorskip("avalanche")
    done = subprocess.run(
        [sys.executable, SCRIPT, *parts, "--smoke", "--device", "cpu"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert all(f"| {feature}" in done.stdout for feature in features)
