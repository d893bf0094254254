"""The examples in the docs run as they are written."""

import re
from pathlib import Path

import numpy as np
import pytest

from tood_bench.calibrators import CALIBRATORS, calibrator, fitted_threshold
from tood_bench.metrics import detection

DOCS = Path(__file__).parents[2] / "docs"


def example(page, heading):
    section = (DOCS / page).read_text("utf-8").split(f"# {heading}\n")[-1]
    return re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]


def test_a_calibrator_of_your_own(world, tmp_path, monkeypatch):
    (tmp_path / "documented_scores.py").write_text(example("calibrators.md", "Your own calibrator"), "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    data = world()
    own = calibrator("documented_scores:ClassShift", strength=0.5)
    fitted = own.fitted(data.memory)
    assert detection(fitted(data.test), fitted(data.ood)).auroc > 90
    assert np.isfinite(fitted_threshold(own.fitted(data.memory.take(slice(19, None)))))


def test_saving_and_thresholds(world, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = world()
    names = {"memory": data.memory, "responses": data.test}
    exec(example("calibrators.md", "Saving and thresholds"), names)
    assert 0.85 < names["is_familiar"].mean() < 1


@pytest.mark.parametrize("heading", ["Calibrators", "Metrics"])
def test_the_python_api(heading):
    code = example("metrics.md", heading)
    assert "\nassert " in code
    exec(code, {})


@pytest.mark.parametrize("name", CALIBRATORS.builtins)
def test_every_name_and_setting_is_documented(name):
    documented = set(re.findall(r"`(\w+)`", (DOCS / "calibrators.md").read_text("utf-8")))
    assert {name, *CALIBRATORS.find(name).settings.model_fields} <= documented
