import json
import shutil

import pytest
from PIL import Image
from torchvision.transforms import ToTensor

from tood_bench.errors import UserError
from tood_bench.recording import Recorder, score
from tood_bench.report.continual.grid import grids

IN_SUITE = ("--suite", "suite.yaml", "--results", "results")


def test_recordings_are_a_row_of_the_suites_table(lab, record_all):
    lab.suite(datasets=[lab.dataset(name="Colours", near=[lab.ood("grey") | {"name": "Grey"}])])
    lab.run()
    for seed in (1, 2):
        record_all(f"out{seed}", seed=seed, learner="mine", transform=ToTensor())
        assert lab.command("score", f"out{seed}", *IN_SUITE).status == 0
    (grid,) = grids(lab.stored())
    cells = {row.learner: [each.seeds for _, each in grid.cells(row)] for row in grid.rows}
    assert cells == {"der": [(1,), (1,)], "mine": [(1, 2), (1, 2)]}
    assert {tuple(sorted(each.measurements.cells)) for each in lab.stored()} == {("Grey", "noise")}
    assert "its own preprocessing" in grid.representative(grid.rows[1]).caveats
    assert lab.command("report").status == lab.command("status").status == 0


def test_recordings_on_other_streams_stand_apart_and_outdate_nothing(lab, record_all):
    reordered = ["datasets.class_order=[1, 0, 3, 2, 5, 4]"]
    for out, settings in (("a", []), ("b", reordered)):
        record_all(out, learner="mine", settings=settings, columns="label")
        score(out, ["energy"], suite="suite.yaml", settings=settings, results="results")
        score(out, ["energy"], results="results")
    assert sorted(grid.suite for grid in grids(lab.stored())) == ["saved", "saved", "suite", "suite"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("datasets.tasks=2", r"classes of each task: \[2, 2, 2\] here, \[3, 3\] in the suite"),
        ("datasets.class_order=7", "the class order"),
        ("datasets.test_per_class=4", "the test set: 48 images here, 24 in the suite"),
        ("datasets.far=[]", "the far OOD set noise: only here"),
        ("datasets.image_size=16", "image_size: 8 here, 16 in the suite"),
        ("calibration.memory=30", "calibration.memory: 36 here, 30"),
        ("datasets.train_per_class=20", "the calibration memory: "),
    ],
)
def test_another_test_is_refused_by_name(lab, record_all, setting, message):
    record_all()
    with pytest.raises(UserError, match=message):
        score("mine", suite="suite.yaml", settings=[setting], results="results")
    assert not lab.results.exists()


def test_images_count_by_their_content_and_not_their_place(lab, record_all):
    record_all()
    lab.colours = shutil.copytree(lab.colours, lab.folder / "moved")
    lab.suite()
    assert set(score("mine", suite="suite.yaml").calibrator) == {"energy", "mean_shift"}
    Image.new("RGB", (8, 8)).save(lab.colours / "grey" / "7.png")
    with pytest.raises(UserError, match="near OOD set grey: as many images as in the suite, but not the same"):
        score("mine", suite="suite.yaml")


def edit_manifest(folder, **values):
    path = folder / "recording.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


@pytest.mark.parametrize(
    ("harm", "options", "message"),
    [
        (lambda out: (out / "recording.json").unlink(), [], "has no recording.json"),
        (lambda out: (out / "recording.json").write_text("{"), [], "is damaged"),
        (lambda out: edit_manifest(out, format=2, seed=None), [], "newer tood-bench"),
        (lambda out: (out / "step_2.npz").unlink(), [], "lacks step_2.npz"),
        (lambda out: shutil.copy(out / "step_0.npz", out / "step_1.npz"), [], "not a file that this recording wrote"),
        (lambda out: None, ["--seed", 2], "cannot be seed 2"),
    ],
)
def test_a_folder_that_is_not_the_recording_is_refused(lab, record_all, harm, options, message):
    harm(record_all().out)
    answer = lab.command("score", "mine", *IN_SUITE, *options)
    assert (answer.status, message in answer.err, lab.results.exists()) == (1, True, False)


def test_part_of_a_run_is_scored_but_joins_no_suite(lab, model):
    (accuracy,) = Recorder("suite.yaml", "mine").record(model)
    assert set(score("mine").query("metric == 'final_accuracy'").value) == {accuracy}
    with pytest.raises(UserError, match="Only 1 of its 3 tasks"):
        score("mine", suite="suite.yaml")


def test_python_gives_the_commands_numbers_and_warns_of_a_failure(lab, record_all):
    record_all()
    with pytest.warns(UserWarning, match="odin failed.*needs the model"):
        frame = score("mine", ["odin", {"name": "knn", "k": 3}])
    printed = json.loads(lab.command("score", "mine", "--calibrator", "{name: knn, k: 3}", "--json").out)
    assert dict(zip(frame.metric, frame.value, strict=True)) == printed["knn"]
    assert set(zip(frame.dataset, frame.learner, frame.seed, strict=True)) == {("colours", "mine", 1)}
    assert not lab.results.exists()
