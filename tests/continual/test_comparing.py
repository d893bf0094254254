"""What tables take and say when suites change, and what `prune` and `report` may delete."""

import json

import numpy as np
import pytest
from scipy.stats import ttest_1samp

from tood_bench.report import build
from tood_bench.report.blocks import Number
from tood_bench.report.continual import tables
from tood_bench.report.continual.grid import grids
from tood_bench.report.folder import MANIFEST, replace_report
from tood_bench.report.grid import Comparison
from tood_bench.report.seed_groups import holm, mean_and_sd
from tood_bench.store import Selection, Store


def headline(lab, **comparison):
    (grid,) = grids(lab.stored(), Comparison(**comparison))
    return tables.headline(grid), grid


@pytest.mark.parametrize(
    ("swept", "narrowed", "heading"),
    [
        ("calibrators.margin=[0, 0.5, 9]", "calibrators.margin=9", "Mean Shift (margin=9.0)"),
        ("calibrators.margin=[0, 0.5, 9]", "calibrators.margin=0.5", "Mean Shift (margin=0.5)"),
        ("calibration.memory=[18, 36, 60]", "calibration.memory=60", "Mean Shift (calibration.memory=60)"),
    ],
)
def test_the_headline_takes_the_variant_that_was_last_asked_for(lab, swept, narrowed, heading):
    lab.run("--set", swept)
    printed = lab.run("--set", narrowed).out
    table, _ = headline(lab)
    assert table.header[2] == heading
    assert table.rows[0][2].text in printed
    assert len(lab.command("prune").out.splitlines()) == (3 if "margin" in swept else 5)
    assert lab.command("prune", "--yes").status == 0
    assert len(lab.stored()) == 2
    assert headline(lab)[0].rows[0][2].value == table.rows[0][2].value


def test_labels_name_rows_and_columns_and_move_no_id(lab):
    lab.run()
    lab.suite(
        learners=[{"name": "der", "memory": 30, "label": "Dark_1"}],
        calibrators=[
            "energy",
            {"name": "mean_shift", "label": "TOOD"},
            {"name": "mean_shift", "margin": 0, "label": "Flat"},
        ],
    )
    assert "only to score" in lab.run().err
    table, _ = headline(lab)
    assert (table.header, table.rows[0][0], len(lab.stored())) == (["Learner", "Energy", "Flat", "TOOD"], "Dark_1", 3)


def test_any_score_can_be_the_baseline_and_class_orders_can_be_repeats(lab):
    lab.suite(
        datasets=[lab.dataset(class_order=order) for order in (1, 2)],
        learners=[{"name": "icarl", "memory": 30}],
        seeds=[1, 2],
    )
    lab.run()
    assert len(grids(lab.stored())) == 2
    table, grid = headline(lab, baseline="Mean Shift", pools_orders=True)
    assert table.rows[0][1].seeds == (1, 1, 2, 2)
    by_run = {}
    for result in lab.stored():
        by_run.setdefault(result.run.id, []).append(result.summary["avg_inc_auroc"])
    differences = -np.diff(list(by_run.values()))[:, 0]
    gains = tables.gains(grid)
    assert (gains.header, gains.rows[0][1].value) == (["Learner", "Energy"], pytest.approx(differences.mean()))
    assert tables.significance(grid).rows[0][1].value == pytest.approx(ttest_1samp(differences, 0).pvalue, abs=1e-3)
    assert "iCaRL predicts by the nearest exemplar mean" in " ".join(tables.forgetting(grid).notes)
    assert 'Did you mean "mean_shift"' in lab.command("report", "--baseline", "meanshft").err


def test_holms_correction():
    samples = {"a": [1.0, 1.2, 0.9], "b": [1.0, 2.0, 1.5], "c": [1.0, -2.0, 0.3]}
    raw = {key: ttest_1samp(each, 0).pvalue for key, each in samples.items()}
    gains = {key: mean_and_sd(enumerate(each)) for key, each in samples.items()} | {"one seed": Number(3.0)}
    assert holm(gains) == pytest.approx({"a": 3 * raw["a"], "b": 2 * raw["b"], "c": raw["c"]})


def test_prune_deletes_only_on_request_and_its_file_brings_the_numbers_back(lab):
    lab.run("--set", "seeds=[1, 2]")
    lab.run("--set", "name=other", "--set", "seeds=[2]", "--set", "calibrators=[energy]")
    lab.run("--set", "seeds=[3]")
    everything = lab.rows()
    assert "No result is abandoned" in lab.command("prune", "--yes").err
    assert "Nothing was deleted" in lab.command("prune", "suite.yaml").err
    assert lab.rows() == everything
    assert lab.command("prune", "suite.yaml", "--yes").status == 0
    assert sorted((each.run.seed, each.suites) for each in lab.stored()) == [(1, ("suite",))] * 2 + [(2, ("other",))]
    assert len(list(lab.results.glob("runs/*"))) == 2
    assert lab.command("merge", *(lab.results / "replaced").iterdir()).status == 0
    assert lab.rows() == everything


def test_a_report_never_loses_an_edit(tmp_path):
    def contents():
        return sorted(path.read_text() for path in tmp_path.glob("[!.]*"))

    replace_report(tmp_path, dict.fromkeys(["a.tex", "b.tex", "c.tex"], b"old"), is_whole=True)
    (tmp_path / "a.tex").write_text("my a")
    (tmp_path / "b.tex").write_text("my b")
    replace_report(tmp_path, {"d.tex": b"filtered"}, is_whole=False)
    assert contents() == ["filtered", "my a", "my b", "old"]
    replace_report(tmp_path, {"a.tex": b"new"}, is_whole=True)
    assert (contents(), (tmp_path / "a.tex").read_text()) == (["my a", "my b", "new"], "new")
    (tmp_path / MANIFEST).write_text("[" * 100_000)
    replace_report(tmp_path, {"a.tex": b"newer"}, is_whole=True)
    assert contents() == ["my a", "my b", "new", "newer"]


def test_the_first_releases_report_is_replaced_without_copies(tmp_path):
    (tmp_path / "a.tex").write_text("old")
    (tmp_path / MANIFEST).write_text(json.dumps(["a.tex"]))
    replace_report(tmp_path, {"a.tex": b"new"}, is_whole=True)
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["a.tex"]


def test_a_filtered_report_leaves_the_other_tables(lab, monkeypatch):
    monkeypatch.setattr("tood_bench.report.blocks.Section.figures", [])
    monkeypatch.setattr(
        "tood_bench.report.blocks.Section.filled",
        property(lambda self: [b for b in self.blocks if getattr(b, "rows", 0)]),
    )
    for name in "ab":
        lab.run("--set", f"name={name}")
    for selection in (Selection(), Selection(["b"])):
        build.build_report(Store(lab.results), lab.folder / "reports", selection)
    assert len(list(lab.folder.glob("reports/tables/*/colours/auroc.tex"))) == 2


def test_each_epoch_is_stored_and_logged(lab):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    lab.suite(
        learners=[{"name": "bic", "memory": 60}], training={"epochs": 2, "batch_size": 16, "lr": 0.05, "drops": [1]}
    )
    lab.run("--tensorboard")
    first, second, _ = lab.stored()[0].training
    assert [epoch["rate"] for epoch in first.epochs] == pytest.approx([0.05, 0.005])
    assert first.epochs[0]["loss"] > first.epochs[1]["loss"] > 0
    assert first.watched == {"scale": 1, "offset": 0} != second.watched
    logged = events.EventAccumulator(str(next(lab.results.glob("tensorboard/*")))).Reload()
    assert [each.value for each in logged.Scalars("loss/task 0")] == pytest.approx(
        [each["loss"] for each in first.epochs]
    )
