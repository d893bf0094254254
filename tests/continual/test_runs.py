"""Whole runs through the command line."""

import shutil

import numpy as np
import pytest
import torch

from tood_bench.calibrators import calibrator, respond
from tood_bench.continual.features import Features
from tood_bench.learners.loop import TaskTraining
from tood_bench.runner import load_checkpoint


@pytest.fixture
def forbid(monkeypatch):
    def refuse(*_):
        raise AssertionError("This work should not have been needed.")

    work = {"training": (TaskTraining, "step"), "forwarding": (Features, "_forward")}
    return lambda *kinds: [monkeypatch.setattr(*work[kind], refuse) for kind in kinds]


def test_a_run_prints_its_table_and_records_what_it_ran_on(lab):
    answer = lab.run()
    assert "Mean Shift" in answer.out
    energy, _ = lab.stored()
    assert (energy.progress.precision, energy.progress.trained_tasks) == ("float32", 3)
    assert energy.progress.device.startswith("cpu")
    assert torch.__version__.startswith(energy.progress.versions["torch"])
    assert energy.progress.started <= energy.progress.finished
    assert energy.settings["learner.memory"] == 30
    assert np.isfinite(energy.measurements.matrix()).tolist() == np.tri(3, dtype=bool).tolist()
    exported = {row["metric"]: float(row["value"]) for row in lab.export() if row["calibrator"] == "energy"}
    assert exported["avg_inc_auroc"] == pytest.approx(energy.summary["avg_inc_auroc"])


def test_a_finished_suite_does_no_work_again(lab, forbid):
    lab.run()
    rows = lab.rows()
    forbid("training", "forwarding")
    assert "nothing to train" in lab.run().err
    assert "1 done. The rest will train on about 0 images" in lab.run("--dry-run").out
    assert lab.rows() == rows


def test_a_new_calibrator_neither_trains_nor_forwards(lab, forbid):
    three = "calibrators=[robust_anchor, energy, mean_shift]"
    lab.run("--set", three, "--results", "at-once")
    lab.run()
    forbid("training", "forwarding")
    lab.run("--set", three)
    assert lab.rows() == lab.rows("at-once")


def test_a_new_ood_set_trains_nothing_and_moves_no_other_number(lab, forbid):
    lab.run("--set", "datasets.far=[]", "--set", "calibrators=[mean_shift]")
    forbid("training")
    lab.run("--set", "calibrators=[mean_shift]")
    fewer, more = sorted(lab.stored(), key=lambda result: len(result.measurements.cells))
    assert list(more.measurements.cells) == ["grey", "noise"]
    np.testing.assert_array_equal(fewer.measurements.cells["grey"], more.measurements.cells["grey"])


def test_a_seed_repeats_in_other_processes_and_another_changes_the_weights(lab):
    lab.run("--set", "seeds=[1, 2]")
    lab.run("--set", "seeds=[2, 1]", "--jobs", 2, "--results", "parallel")
    assert lab.rows() == lab.rows("parallel")
    assert len({result.progress.weights[0] for result in lab.stored()}) == 2


def test_a_moved_results_folder_goes_on_working(lab, forbid):
    lab.run()
    rows = lab.rows()
    shutil.move(lab.results, lab.folder / "else where")
    forbid("training")
    lab.run("--results", "else where", "--set", "calibrators=[energy, mean_shift, msp]")
    moved = lab.rows("else where")
    assert len(moved) == 3
    assert all(moved[key] == row for key, row in rows.items())
    assert not lab.results.exists()


def test_labels_columns_and_tasks_agree_under_another_class_order(lab):
    order = [4, 2, 5, 0, 3, 1]
    learners = [{"name": "icarl", "memory": 60, "training": {"epochs": 8, "lr": 0.3}}]
    sources = {"memory": 36, "source": ["train", "replay", "held_out"], "augment": False}
    lab.suite(datasets=[lab.dataset(class_order=order, first_task=4, tasks=2)], learners=learners, calibration=sources)
    lab.run()
    for result in lab.stored():
        assert result.summary["final_accuracy"] > 95
        assert result.measurements.evaluation_facts[0]["test_images"] == [32]
    for source in sources["source"]:
        memory = load_checkpoint("suite.yaml", "icarl", settings=[f"calibration.source={source}"], checkpoint=0)
        colours = torch.cat(list(memory.responses.images.batches(64))).mean((2, 3)) > 0
        expected = np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0), (1, 0, 1), (0, 1, 1)])[order]
        assert colours.tolist() == expected[memory.labels].astype(bool).tolist()
        assert (memory.responses.logits.argmax(axis=1) == memory.labels).mean() > 0.9


@pytest.mark.parametrize("selection", ["random", "herding"])
def test_the_calibration_memory_is_balanced_and_nested(lab, selection):
    lab.suite(calibration={"memory": 36, "selection": selection})
    lab.run()
    early, late = (load_checkpoint("suite.yaml", "der", checkpoint=number) for number in (1, 2))
    assert np.bincount(early.labels).tolist() == [9] * 4
    assert np.bincount(late.labels).tolist() == [6] * 6
    assert set(late.responses.images.rows[late.labels < 4]) < set(early.responses.images.rows)


def test_a_loaded_checkpoint_gives_the_scores_of_its_run(lab):
    lab.run()
    memory = load_checkpoint("suite.yaml", "DER", seed=1)
    again = respond(memory.model, torch.cat(list(memory.responses.images.batches(64))))
    fitted = calibrator("mean_shift").fitted(memory)
    np.testing.assert_allclose(fitted(again), fitted(memory.responses), atol=1e-4)


def test_detectors_that_run_the_model_leave_the_others_alone(lab):
    lab.run()
    lab.run("--set", "calibrators=[odin, energy, mean_shift]", "--results", "with-odin")
    with_odin = lab.rows("with-odin")
    assert len(with_odin) == 3
    assert all(with_odin[key] == row for key, row in lab.rows().items())


def test_streamed_images_train_and_repeat(lab):
    lab.suite(datasets=[lab.dataset(augmentation="imagenet")], training={"epochs": 1, "batch_size": 16, "lr": 0.05})
    lab.run()
    lab.run("--results", "again")
    assert len(lab.rows()) == 2
    assert lab.rows() == lab.rows("again")


def test_auto_precision_is_fixed_when_a_run_first_starts(lab, monkeypatch):
    lab.suite(precision="auto")
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    lab.run()
    rows = lab.rows()
    next(lab.results.glob("runs/*/task-1.safetensors")).unlink()
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    lab.run("--set", "calibrators=[energy, mean_shift, msp]")
    assert {result.progress.precision for result in lab.stored()} == {"float32"}
    assert all(lab.rows()[key] == row for key, row in rows.items())
