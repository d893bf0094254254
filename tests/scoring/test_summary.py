import json
import re
from pathlib import Path

import numpy as np
import pytest

from tood_bench.calibrators import calibrator
from tood_bench.scoring.diagnostics import describe_checkpoint
from tood_bench.scoring.saved import read_step, step_files
from tood_bench.scoring.scores import score_checkpoint
from tood_bench.scoring.summary import Measurements, triangle


def measure(name, checkpoints):
    cells, facts = zip(*(score_checkpoint(calibrator(name), each, is_last=False) for each in checkpoints), strict=True)
    groups = {ood.name: ood.group for ood in checkpoints[0].ood}
    matrices = {name: triangle([row[name] for row in cells]) for name in groups}
    return Measurements(groups, matrices, [describe_checkpoint(each, is_last=False) for each in checkpoints], facts)


@pytest.fixture
def stream(arrays, read, tmp_path):
    columns, first = np.flatnonzero(arrays["task_of_class"] == 0), {"task_of_class": np.zeros(3)}
    for part in ("memory", "test"):
        rows = np.isin(arrays[f"{part}_labels"], columns)
        first[f"{part}_logits"] = arrays[f"{part}_logits"][rows][:, columns]
        first[f"{part}_labels"] = np.searchsorted(columns, arrays[f"{part}_labels"][rows])
    first |= {key: arrays[key][:, columns] for key in ("near_a_logits", "near_b_c_logits", "far_d_logits")}
    np.savez(tmp_path / "step_0.npz", **first)
    return [read_step(tmp_path / "step_0.npz", 0), read(arrays)]


@pytest.mark.parametrize("name", ["energy", "mean_shift", "robust_anchor"])
def test_a_real_learners_known_answers(name, golden):
    checkpoints = [read_step(path, step) for step, path in enumerate(step_files(golden / "der_cifar10"))]
    expected = json.loads((golden / "expected.json").read_text())[name]
    summary = measure(name, checkpoints).summary()
    assert {key: summary[key] for key in expected} == pytest.approx(expected, abs=0.001)


def test_the_headline_weighs_near_and_far_equally(stream):
    summary = measure("energy", stream).summary()
    near = (summary["final_auroc_near_a"] + summary["final_auroc_near_b_c"]) / 2
    assert summary["final_auroc_near"] == pytest.approx(near)
    assert summary["final_auroc"] == pytest.approx((near + summary["final_auroc_far_d"]) / 2)


def test_accuracy_is_over_images_when_tasks_are_unequal(stream):
    first, last = (100 * np.mean(each.test_predictions == each.test_labels) for each in stream)
    summary = measure("energy", stream).summary()
    assert (summary["final_accuracy"], summary["avg_inc_accuracy"]) == pytest.approx((last, (first + last) / 2))


def test_what_a_run_does_not_define_is_absent(arrays, read, stream):
    assert not [name for name in measure("energy", stream[:1]).summary() if "forgetting" in name]
    own_predictions = read(arrays | {"test_predictions": arrays["test_labels"]})
    assert "final_conformal_cov90" not in measure("energy", [stream[0], own_predictions]).summary()


def test_the_docs_define_every_summary_name(stream):
    documented = set(re.findall(r"`(\w+)`", (Path(__file__).parents[2] / "docs/metrics.md").read_text("utf-8")))
    stems = {re.sub(r"^(avg_inc|final)_|_(near|far).*", "", name) for name in measure("energy", stream).summary()}
    assert stems <= documented
