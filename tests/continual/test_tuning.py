"""Settings are chosen on validation images alone."""

import shutil

import numpy as np
import pytest
from PIL import Image

import tood_bench
from tood_bench.networks.convnet import ConvNet

SIGNED = """
from tood_bench.calibrators import Calibrator, Settings

class Signed(Calibrator):
    class Settings(Settings):
        sign: float = 1

    def score(self, responses):
        return self.settings.sign * responses.logits.std(axis=1)
"""
TUNED = {"name": "signed:Signed", "sign": [-1, 1], "tune": True, "label": "Mine"}


@pytest.fixture
def lab(lab):
    lab.colours = shutil.copytree(lab.colours, lab.folder / "images")
    paint(lab.colours / "dusk", 115)
    (lab.folder / "signed.py").write_text(SIGNED)
    lab.suite(
        datasets=[lab.dataset(val_ood=lab.ood("dusk"))],
        calibrators=["energy", TUNED],
        training={"epochs": 4, "batch_size": 16, "lr": 0.05},
    )
    return lab


def paint(folder, colour, count=8):
    folder.mkdir(exist_ok=True)
    for number in range(count):
        pixels = np.random.default_rng([number, *folder.name.encode()]).normal(colour, 20, (8, 8, 3))
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{number}.png")


def tuned(lab, results="results"):
    (result,) = (each for each in lab.stored(results) if each.score.calibrator == "signed:Signed")
    return result, result.measurements.score_facts[-1]["tuned"]


def test_the_choice_is_stored_and_shown_and_equals_that_setting(lab):
    shown = lab.run().out
    result, choice = tuned(lab)
    assert (choice["chosen"], choice["ood_set"]) == ({"sign": 1}, "dusk")
    assert all(text in shown for text in ("Mine (tuned)", "OOD data was used", "sign=1"))
    assert {row["tuned"] for row in lab.export()} == {"", "sign=1.0"}
    assert "are finished" in lab.run().err
    lab.run("--set", "calibrators=['signed:Signed']", "--results", "fixed")
    assert lab.stored("fixed")[0].summary == result.summary


def test_no_test_image_can_change_the_choice(lab):
    lab.run()
    before, choice = tuned(lab)
    for label in range(6):
        paint(lab.colours / f"test/{label}", 128)
    paint(lab.colours / "grey", (255, 0, 0), 20)
    paint(lab.colours / "noise", (0, 255, 0), 20)
    lab.run()
    after, same = tuned(lab)
    assert after.summary["avg_inc_auroc"] < 30 < 70 < before.summary["avg_inc_auroc"]
    assert same == choice


def test_other_validation_images_outdate_it(lab):
    lab.run()
    for label in range(6):
        paint(lab.colours / f"val/{label}", 128, 6)
    paint(lab.colours / "dusk", (255, 0, 0))
    lab.run()
    assert tuned(lab)[1]["chosen"] == {"sign": -1}


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("datasets.val_ood=null", "Tuning needs OOD images"),
        ("datasets.val=null", "needs a val set"),
        ("datasets.val_ood={name: twin, path: images/grey}", 'copies of images in "grey"'),
        ("calibration.source=held_out", "tuned on its memory"),
        ("calibrators=[{name: knn, k: 1, tune: true}]", "nothing to tune"),
    ],
)
def test_what_would_spoil_it_is_refused(lab, setting, message):
    assert message in lab.refusal("--set", setting)


def test_a_recording_is_tuned_and_inspected_beside_a_built_in_learner(lab):
    import torch

    lab.suite(
        datasets=[lab.dataset(val_ood=lab.ood("dusk"), class_order=[4, 1, 5, 2], tasks=2)],
        calibrators=["energy", TUNED],
    )
    model = torch.nn.Sequential(ConvNet(None, 8), torch.nn.Linear(64, 6))
    recorder = tood_bench.Recorder("suite.yaml", "mine", learner="der", columns="label")
    assert (recorder.data.classes(0), set(recorder.data.train(1).targets)) == ([4, 1], {5, 2})
    accuracy = [recorder.record(model) for _ in range(2)][-1]
    lab.run()
    assert lab.command("score", "mine", "--suite", "suite.yaml", "--results", "results").status == 0
    (grid,) = tood_bench.report.continual.grids(lab.stored())
    assert ([row.label for row in grid.rows], list(grid.columns.values())) == (
        ["DER", "DER (own code)"],
        ["Energy", "Mine (tuned)"],
    )
    test = tood_bench.image_scores("suite.yaml", outputs="mine").query("set == 'test'")
    assert (test.path.str.split("/").str[-2] == test.label).all()
    assert (100 * (test.label == test.prediction).groupby(test.task).mean()).tolist() == accuracy


def test_learner_and_training_settings_take_lists(lab):
    lab.suite(
        learners=[{"name": "der", "alpha": [0.1, 0.3], "training": {"lr": [0.1, 0.01]}}, "lwf"],
        training={"lr": [1, 2, 3]},
    )
    assert "7 runs" in lab.attempt("--dry-run").out
    assert "3 runs" in lab.attempt("--dry-run", "--set", "training.lr=0.5").out
