"""What users stored with a release opens whole. Each folder here was written by the commit that it is named after."""

import csv
import io
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from tood_bench.calibrators import calibrator, load_calibrator
from tood_bench.learners.loop import TaskTraining
from tood_bench.runner import load_checkpoint
from tood_bench.store import Store

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/suite.yaml"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def released(request, lab):
    shutil.copytree(request.param, lab.folder, dirs_exist_ok=True)
    return lab


@pytest.fixture
def no_training(monkeypatch):
    monkeypatch.setattr(TaskTraining, "step", lambda *_: pytest.fail("It trained."))


def assert_holds_the_export(lab, results="results"):
    """Later releases may add rows and columns."""
    then = list(csv.DictReader(io.StringIO(Path("export.csv").read_text("utf-8"))))
    now = {(row["score_id"], row["metric"]): row for row in lab.export(results)}
    assert len(then) > 200
    for row in then:
        same = now[row["score_id"], row["metric"]]
        assert float(same["value"]) == pytest.approx(float(row.pop("value")), rel=1e-9)
        assert row.items() <= same.items()


def test_its_results_folder_opens_whole(released):
    assert_holds_the_export(released)
    assert released.command("report").status == 0


def test_its_records_file_merges_whole(released):
    assert released.command("merge", "records.jsonl", "--results", "merged").status == 0
    assert_holds_the_export(released, "merged")
    assert released.rows("merged") == released.rows()


def test_its_checkpoints_are_merged_with_its_folder(released):
    assert "Copied 5 checkpoints" in released.command("merge", "results", "--results", "merged").err


@pytest.mark.parametrize("suite", ["suite.yaml", "regression.yaml"])
def test_its_runs_stay_finished(released, suite):
    assert "nothing to train" in released.command("run", suite).err
    assert_holds_the_export(released)


def test_a_new_calibrator_retrains_nothing(released, no_training):
    released.run("--set", "calibrators=[energy, mls]")
    assert sum(result.score.calibrator == "mls" for result in released.stored()) == 2
    assert_holds_the_export(released)


def test_its_checkpoints_give_its_numbers_again(released, no_training):
    before = {result.score.id: result.summary for result in released.stored() if result.suites == ("frozen",)}
    (released.results / "results.db").unlink()
    for features in released.results.glob("runs/*/features"):
        shutil.rmtree(features)
    released.run()
    for result in released.stored():
        for metric in ("avg_inc_auroc", "final_accuracy"):
            assert result.summary[metric] == pytest.approx(before[result.score.id][metric], abs=0.1)


def test_a_further_seed_pools_with_its_own(released):
    assert released.run("--set", "seeds=[2]", "--set", "learners=[der]")
    assert {row["variant"] for row in released.export()} == {"none"}


def test_its_saved_calibrator_loads(released, recwarn):
    memory = load_checkpoint("suite.yaml", "der")
    expected = calibrator("robust_anchor").fitted(memory)(memory.responses)
    np.testing.assert_allclose(load_calibrator("calibrator.npz")(memory.responses), expected, rtol=1e-3)
    assert not [each for each in recwarn if "differently" in str(each.message)]


@pytest.mark.parametrize(("energy", "state"), [(5.0, "finished"), (-5.0, "outdated")])
def test_only_the_results_that_a_fix_changes_are_outdated(released, energy, state):
    with closing(sqlite3.connect(released.results / "results.db")) as database, database:
        database.execute("UPDATE scores SET calibrator = 'vim' WHERE calibrator = 'robust_anchor'")
        for task in (0, 1):
            quartile = f"$.energy.tasks[{task}].quantiles[1]"
            database.execute("UPDATE evaluation_steps SET facts = json_replace(facts, ?, ?)", (quartile, energy))
    states = {(entry.score.calibrator, entry.state) for entry in Store(released.results).entries()}
    assert states == {("vim", state), ("energy", "finished"), ("uncertainty", "finished")}
    released.run()
    assert {entry.state for entry in Store(released.results).entries()} == {"finished"}


def test_a_new_version_of_the_training_code_outdates_its_runs(released, monkeypatch):
    before = {result.run.id for result in released.stored() if result.run.kind == "continual"}
    monkeypatch.setattr("tood_bench.learners.catalog.TRAINING_VERSION", 99)
    released.run("--set", "learners=[der]")
    assert not before & {result.run.id for result in released.stored()}
