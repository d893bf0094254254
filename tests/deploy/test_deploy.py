"""A packaged model, and the table of images, give what the report states."""

import csv
import io
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import tood_bench
from tood_bench.errors import UserError
from tood_bench.runner import load_checkpoint

OWN_SCORE = """
from tood_bench.calibrators import Calibrator

class Spread(Calibrator):
    def score(self, responses):
        return responses.logits.std(axis=1)
"""


def predicted(lab, *arguments, status=0):
    answer = lab.command("predict", "model.tood", *arguments)
    assert answer.status == status, answer.err
    return list(csv.DictReader(io.StringIO(answer.out))), answer.err


def packaged(lab, learner, *arguments):
    lab.run()
    answer = lab.command("package", "suite.yaml", "--learner", learner, "--out", "model.tood", *arguments)
    assert answer.status == 0, answer.err


@pytest.mark.parametrize(("learner", "calibrator"), [("icarl", "mean_shift"), ("bic", "knn"), ("lwf", "odin")])
def test_a_model_needs_nothing_else_and_gives_the_reports_figures(lab, learner, calibrator):
    entry = {"name": learner} | {"icarl": {"memory": 30}, "bic": {"memory": 60, "score_uncorrected": True}}.get(
        learner, {}
    )
    lab.suite(
        learners=[entry], calibrators=["energy", calibrator], training={"epochs": 1, "batch_size": 32, "lr": 0.02}
    )
    packaged(lab, learner)
    (result,) = (each for each in lab.stored() if each.score.calibrator == calibrator)
    shutil.rmtree(lab.results)
    (lab.folder / "suite.yaml").unlink()
    rows, _ = predicted(lab, lab.colours / "test")
    assert 100 * np.mean([row["path"].split("/")[-2] == row["label"] for row in rows]) == pytest.approx(
        result.summary["final_accuracy"]
    )
    assert 100 * np.mean([row["accepted"] == "true" for row in rows]) == pytest.approx(
        result.summary["final_accepted_id"]
    )
    grey = 100 * np.mean([each.accepted for each in tood_bench.Model("model.tood").predict(lab.colours / "grey")])
    assert grey == pytest.approx(result.measurements.score_facts[-1]["acceptance"]["ood"]["grey"])


def test_a_loaded_checkpoint_predicts_as_its_learner_does(lab, monkeypatch):
    lab.suite(learners=[{"name": "icarl", "memory": 30}], training={"epochs": 1, "lr": 0.001})
    lab.run()
    memory = load_checkpoint("suite.yaml", "icarl")
    images = next(memory.responses.images.batches(100))
    own, by_head = memory.model.predict(images).numpy(), memory.responses.logits.argmax(axis=1)
    assert (own == memory.labels).mean() > (by_head == memory.labels).mean() + 0.2
    monkeypatch.setenv("TOOD_BENCH_DATA", "elsewhere")
    with pytest.raises(UserError, match="elsewhere/benchmark_imglist"):
        load_checkpoint("cifar10", "der", 1)


def test_bad_files_are_named_and_the_rest_is_classified(lab):
    packaged(lab, "der", "--checkpoint", 0)
    folder = shutil.copytree(lab.colours / "test/0", lab.folder / "=photos")
    (folder / "3.png").write_text("<html>")
    rows, message = predicted(lab, "=photos", status=1)
    assert [row["path"] for row in rows] == [f"'=photos/{number}.png" for number in (0, 1, 2, 4, 5, 6, 7)]
    assert "3.png cannot be read" in message
    assert "neither an image nor a folder" in predicted(lab, "absent", status=1)[1]
    model = tood_bench.Model("model.tood")
    (one,) = model.predict(Image.open(folder / "0.png"))
    assert (model.classes, one.label, one.score) == (
        ["0", "1"],
        rows[0]["label"],
        pytest.approx(float(rows[0]["score"]), rel=1e-4),
    )


def test_what_is_no_sound_model_is_refused(lab):
    packaged(lab, "der")
    assert (
        'Did you mean "mean_shift"'
        in lab.command("package", "suite.yaml", "--learner", "der", "--out", "x", "--calibrator", "meanshft").err
    )
    with pytest.raises(UserError, match="a run's checkpoint"):
        tood_bench.Model(next(lab.results.glob("runs/*/task-0*")))
    path = lab.folder / "model.tood"
    path.write_bytes(path.read_bytes()[:-9] + bytes(9 * [7]))
    assert "is damaged" in predicted(lab, lab.colours / "grey", status=1)[1]


def test_a_file_imports_a_users_code_only_when_told_to(lab):
    (lab.folder / "spread.py").write_text(OWN_SCORE)
    lab.suite(calibrators=["spread:Spread"])
    packaged(lab, "der")
    assert "--plug-in spread" in predicted(lab, lab.colours / "grey", status=1)[1]
    assert len(predicted(lab, lab.colours / "grey", "--plug-in", "spread")[0]) == 20


def test_the_table_of_images_gives_the_stored_auroc(lab):
    lab.suite(
        datasets=[lab.dataset(class_order=[5, 1, 3, 0, 2, 4])], calibrators=[{"name": "mean_shift", "label": "<Mine>"}]
    )
    lab.run()
    images, (result,) = tood_bench.image_scores("suite.yaml", "der"), lab.stored()
    assert list(images) == ["path", "set", "group", "task", "label", "prediction", "energy", "<Mine>"]
    test, grey = (images[images["set"] == name] for name in ("test", "grey"))
    assert (test.path.str.split("/").str[-2] == test.label).all()
    assert set(test[test.task == 0].label) == {"5", "1"}
    assert 100 * (test.label == test.prediction).mean() == pytest.approx(result.summary["final_accuracy"])
    auroc = 100 * np.mean(test[test.task == 1]["<Mine>"].to_numpy()[:, None] > grey["<Mine>"].to_numpy())
    assert auroc == pytest.approx(result.measurements.cells["grey"][2, 1, 0])

    assert lab.command("failures", "suite.yaml", "--learner", "der", "--count", 2).status == 0
    page = (lab.folder / "failures.html").read_text()
    assert page.count("<img") == 3 * 2 * 2
    assert "<Mine>" not in page
    assert grey.nlargest(1, "<Mine>").path.item() in page


def test_the_front_door_runs_a_suite_and_builds_its_report(lab):
    frame = tood_bench.run("suite.yaml", {"seeds": range(1, 3), "training.epochs": 1, "calibrators": ["energy"]})
    assert sorted(frame[frame.metric == "final_accuracy"].seed) == [1, 2]
    assert frame.equals(tood_bench.load_results())
    page = tood_bench.build_report(learner="der").read_text()
    assert "figures/suite/colours/training-der.png" in page
    with pytest.raises(UserError, match="NaN or infinity"):
        tood_bench.run("suite.yaml", ["training.lr=1e30"])


def test_importing_the_package_imports_nothing_slow():
    code = "import sys, tood_bench; assert not {'torch', 'pandas', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
