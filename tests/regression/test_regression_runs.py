import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats

from tood_bench.regression import loop
from tood_bench.report import regression
from tood_bench.store import Store

COLUMNS = ("mse_id", "mse_ood", "rej20_risk", "unc_id", "unc_ood")
TORCHREGRESS = {
    "deep_ensemble": (0.158, 1.538, 0.040, 0.119, 0.604),
    "heteroscedastic_ensemble": (0.098, 0.750, 0.109, 0.244, 0.264),
    "mc_dropout": (0.122, 1.221, 0.096, 0.187, 0.399),
}
SMALL = ["datasets=[synthetic]", "learners=[swag]", "seeds=[1]", "training.epochs=5"]


def sets(*settings):
    return [part for setting in settings for part in ("--set", setting)]


def values(rows):
    return {(row["score_id"], row["metric"]): row["value"] for row in rows if not row["metric"].endswith("_s")}


@pytest.mark.parametrize("learner", TORCHREGRESS)
def test_the_reference_suite_gives_torchregresss_rows(command, exported, learner):
    if learner == "mc_dropout" and not torch.backends.mkl.is_available():
        pytest.skip("torch draws other dropout masks without MKL")
    assert command("run", "regression-reference", *sets("datasets=[synthetic]", f"learners=[{learner}]"))[0] == 0
    found = {row["metric"]: float(row["value"]) for row in exported(calibrator="uncertainty")}
    assert [found[name] for name in COLUMNS] == pytest.approx(TORCHREGRESS[learner], abs=0.005)


def test_the_export_holds_each_value_once_and_all_are_documented(command, exported):
    command("run", "regression", *sets(*SMALL, "learners=[heteroscedastic_ensemble]"))
    assert [row["calibrator"] for row in exported(metric="mse_id")] == ["uncertainty"]
    assert [row["calibrator"] for row in exported(metric="auroc")] == ["kde", "mahalanobis", "uncertainty"]
    found = {row["metric"]: float(row["value"]) for row in exported(calibrator="uncertainty")}
    assert (found["rej20_cov"], found["epochs"]) == (0.8, 5)
    assert 0.8 < found["conformal_cov90_id"] < 1
    documented = re.findall(r"`(\w+)`", (Path(__file__).parents[2] / "docs/regression.md").read_text("utf-8"))
    assert set(found) <= set(documented)


def test_nothing_is_trained_twice(command, exported, monkeypatch):
    command("run", "regression", *sets(*SMALL, "calibrators=[uncertainty]"))
    before = exported()
    monkeypatch.delattr(loop, "train")
    assert command("run", "regression", *sets(*SMALL))[0] == 0
    assert exported(calibrator="uncertainty") == before
    assert len(exported(metric="auroc")) == 3
    assert "nothing to train" in command("run", "regression", *sets(*SMALL))[2]


@pytest.mark.parametrize("lose", [shutil.rmtree, lambda run: (run / "task-0.safetensors").write_bytes(b"cut")])
def test_lost_predictions_are_made_again(command, exported, tmp_path, lose):
    command("run", "regression", *sets(*SMALL, "calibrators=[uncertainty]"))
    before = values(exported())
    lose(next((tmp_path / "results/runs").iterdir()))
    assert command("run", "regression", *sets(*SMALL))[0] == 0
    assert values(exported(calibrator="uncertainty")) == before


def test_a_failed_run_has_no_numbers(command, exported):
    status, _, errors = command("run", "regression", *sets(*SMALL, "training.lr=1e30"))
    assert (status, exported()) == (1, [])
    assert "Lower training.lr" in errors


def test_an_edited_table_is_never_pooled_with_the_old_one(command, exported, houses, tmp_path):
    suite = tmp_path / "mine.yaml"
    suite.write_text("kind: regression\ndatasets: [{name: houses, file: h.csv, target: price, shift: area}]\n")
    for seed, price in ((1, "3000"), (2, "3001")):
        houses[1][3] = price
        (tmp_path / "h.csv").write_text("\n".join(map(",".join, houses)))
        assert command("run", suite, *sets(*SMALL[1:], f"seeds=[{seed}]"))[0] == 0
    assert len({row["variant"] for row in exported()}) == 2
    assert len({chapter.folder for chapter in regression.chapters(Store(tmp_path / "results").results())}) == 2


def test_the_documented_method_of_your_own(command, exported, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/regression.md").read_text("utf-8")
    (tmp_path / "my_methods.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    monkeypatch.syspath_prepend(tmp_path)
    assert command("run", "regression", *sets(*SMALL, "learners=['my_methods:HuberEnsemble']"))[0] == 0
    assert float(exported(metric="mse_id")[0]["value"]) < 0.55


def test_the_report_agrees_with_the_export(command, exported, tmp_path):
    command("run", "regression", *sets(*SMALL, "seeds=[1, 2, 3]", "learners=[swag, heteroscedastic_ensemble]"))
    assert command("report", "--out", tmp_path / "out")[0] == 0
    errors = [float(row["value"]) for row in exported(learner="swag", metric="mse_id")]
    low, high = stats.t.interval(0.95, 2, np.mean(errors), stats.sem(errors))
    tables = tmp_path / "out/tables/regression/regression-synthetic"
    swag = json.loads((tables / "comparison.json").read_text())["methods"][1]["metrics"]["mse_id"]
    assert swag["by_seed"] == dict(zip("123", errors, strict=True))
    assert swag["ci95"] == pytest.approx([low, high])
    row = next(line for line in (tables / "comparison.md").read_text("utf-8").splitlines() if "SWAG" in line)
    assert f"{np.mean(errors):.4f}" in row
    assert f"[{max(low, 0):.4f}, {high:.4f}]" in row
    assert {path.name for path in (tmp_path / "out").glob("figures/*/*/*.png")} == {"fit.png", "risk_coverage.png"}
    fit = Store(tmp_path / "results").results()[0].measurements.evaluation_facts[0]["fit"]
    np.testing.assert_allclose(fit["ood_ranges"], [[-7, -4.5], [4.5, 7]], atol=0.1)


def test_a_table_says_where_the_ood_error_is_the_lower(command, tmp_path):
    both = sets("datasets=[synthetic, diabetes]", "learners=[deep_ensemble]", "seeds=[1, 2]", "training.epochs=20")
    command("run", "regression", *both)
    tables = [table for table in regression.main_tables(Store(tmp_path / "results").results()) if table.name == "brief"]
    cells = [table.rows[0][1:3] for table in tables]
    assert [ood.value < known.value for known, ood in cells] == [False, True]
    assert ["only a proxy" in "".join(ood.notes) for _, ood in cells] == [False, True]
