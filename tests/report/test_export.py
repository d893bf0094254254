import csv
import io
import re
from pathlib import Path

import pytest
from report.made_up import Made, ablation, level

from tood_bench.errors import UserError
from tood_bench.report import build_report, export_csv, load_cells, load_results
from tood_bench.store import Selection


@pytest.fixture
def store(store_of):
    return store_of(
        level(Made("der"), energy=60, mean_shift=70),
        level(Made("wa", caveats=("6 of 170 epochs",)), energy=80),
        level(Made("=1+1", dataset="cifar100", suite="mine", bare=True), energy=55),
        Made("bic").records(checkpoints=2),
    )


def test_export_has_the_finished_results_with_their_caveats(store):
    export_csv(store, Selection(), file := io.StringIO())
    rows = [row for row in csv.DictReader(io.StringIO(file.getvalue())) if row["metric"] == "avg_inc_auroc"]
    assert [[row[key] for key in ("learner", "calibrator", "value", "comparable", "caveats")] for row in rows] == [
        ["der", "energy", "60.0", "true", ""],
        ["der", "mean_shift", "70.0", "true", ""],
        ["wa", "energy", "80.0", "false", "6 of 170 epochs"],
        ["'=1+1", "energy", "55.0", "true", ""],
    ]


@pytest.mark.parametrize(
    ("filters", "values"),
    [
        ({}, [60, 70, 80, 55]),
        ({"learner": "DER"}, [60, 70]),
        ({"learner": ["wa", "=1+1"], "dataset": "cifar10"}, [80]),
        ({"suite": "mine"}, [55]),
    ],
)
def test_filters(store, filters, values):
    assert load_results(store.folder, **filters).query("metric == 'avg_inc_auroc'").value.tolist() == values


def test_a_filter_that_matches_nothing_says_what_is_there(store):
    with pytest.raises(UserError, match='Did you mean "cifar10"'):
        load_results(store.folder, dataset="cifar1")
    with pytest.raises(UserError, match="matches all of the filters"):
        load_results(store.folder, suite="mine", learner="der")


def test_no_results_say_what_to_run(store_of, tmp_path):
    with pytest.raises(UserError, match="tood-bench run demo"):
        load_results(tmp_path / "nowhere")
    with pytest.raises(UserError, match="tood-bench run demo"):
        build_report(store_of(), tmp_path / "out", Selection())
    assert [path.name for path in tmp_path.iterdir()] == ["results"]


def test_variants_tell_an_ablations_rows_apart(store_of):
    frame = load_results(store_of(ablation()).folder).query("metric == 'avg_inc_auroc' and calibrator == 'mean_shift'")
    assert len(frame) == frame.variant.nunique() == 12
    assert sorted(set(frame["calibration.memory"])) == [50, 200, 1000]


def test_the_cells_give_back_the_summaries(store_of):
    folder = store_of(Made().records(["energy"])).folder
    cells, summary = load_cells(folder), load_results(folder).set_index("metric").value
    assert len(cells) == 3 * 6
    far = cells.query("group == 'far'").groupby("checkpoint").auroc.mean().mean()
    assert far == pytest.approx(summary["avg_inc_auroc_far"])
    last = cells.query("checkpoint == 2")
    assert last.accepted.min() == summary["final_accepted_worst_task"]
    assert last.conformal_cov90.mean() == pytest.approx(summary["final_conformal_cov90"])


def test_cells_without_conformal_sets_have_none(store):
    assert load_cells(store.folder, suite="mine").conformal_cov90.isna().all()


def test_the_documented_example(store, monkeypatch):
    manual = Path(__file__).parents[2].joinpath("docs", "reports.md").read_text("utf-8")
    monkeypatch.chdir(store.folder.parent)
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], names := {})
    assert names["table"]["mean"].tolist() == [60, 70, 80]
