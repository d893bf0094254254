"""The examples in the docs, run as a user would run them."""

import re
import sys
from pathlib import Path

import pytest
import timm
import torch

from tood_bench.learners.loop import TaskTraining
from tood_bench.runner import load_checkpoint

DOCS = Path(__file__).parents[2] / "docs"


def examples(page):
    return re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def forget_modules():
    """As the end of a process does."""
    for name in ("my_methods", "my_scores"):
        sys.modules.pop(name, None)


@pytest.fixture
def lab(lab, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (lab.folder / "my_methods.py").write_text("\n".join(examples("extending.md")))
    (lab.folder / "my_scores.py").write_text(examples("calibrators.md")[0])
    forget_modules()
    yield lab
    forget_modules()


def test_the_documented_learner_backbone_and_calibrator(lab):
    lab.suite(
        backbone={"name": "my_methods:Mlp", "width": 32},
        training={"epochs": 4, "batch_size": 16, "lr": 0.01},
        learners=[{"name": "my_methods:FeatureReplay", "memory": 30, "strength": 2}],
        calibrators=[{"name": "my_scores:ClassShift", "strength": 0.5}],
    )
    lab.run()
    (result,) = lab.stored()
    assert result.summary["final_accuracy"] > 70  # More than the last two tasks could give.
    assert result.summary["avg_inc_auroc"] > 90


def test_the_documented_growing_learner(lab):
    assert len(examples("extending.md")[1].splitlines()) < 50
    lab.suite(
        training={"epochs": 4, "batch_size": 16, "lr": 0.05},
        learners=[{"name": "my_methods:GrowingCosine", "memory": 30}],
        calibrators=["mls"],
    )
    lab.run()
    assert lab.stored()[0].summary["final_accuracy"] > 70
    memory = load_checkpoint("suite.yaml", "my_methods:GrowingCosine")
    assert (memory.responses.features.shape[1], memory.head) == (3 * 64, None)


def test_an_edit_outdates_results_and_a_comment_does_not(lab):
    def run_after(old, new):
        module = lab.folder / "my_scores.py"
        module.write_text(module.read_text().replace(old, new))
        forget_modules()
        lab.run("--set", "calibrators=['my_scores:ClassShift']")
        (result,) = lab.stored()
        return result

    first = run_after("", "")
    assert run_after("import numpy as np", "import numpy as np  # Arrays.").score.id == first.score.id
    edited = run_after(".max(axis=1)", ".max(axis=1) * -1")
    assert edited.summary["final_auroc"] == pytest.approx(100 - first.summary["final_auroc"])
    assert "outdated" in lab.command("status").out
    assert lab.command("export").err == ""
    with (lab.folder / "my_scores.py").open("a") as module:
        module.write("raise SystemExit")
    assert all("has been edited" in lab.command(name).err for name in ("export", "status"))


def test_an_entry_point_gives_a_plain_name(lab):
    package = lab.folder / "mine-1.0.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text("[tood_bench.learners]\nfeature_replay = my_methods:FeatureReplay\n")
    sys.path.append(str(lab.folder))
    assert "strength=1.0" in lab.command("list", "learners").out
    lab.run("--set", "learners=[{name: Feature Replay, memory: 30}]")
    assert {row["learner"] for row in lab.export()} == {"feature_replay"}


@pytest.mark.parametrize(
    ("name", "message"),
    [("my_methods:Absent", "cannot be loaded: AttributeError"), ("my_methods:Mlp", "is not a learner")],
)
def test_a_wrong_name_is_refused(lab, name, message):
    assert message in lab.refusal("--set", f"learners=['{name}']")


def test_pretrained_weights_are_intact_at_the_first_step(lab, monkeypatch):
    create, step, seen = timm.create_model, TaskTraining.step, []
    published = create("test_resnet", num_classes=0)

    def create_offline(name, pretrained, **options):
        return published if pretrained else create(name, **options)

    def watch(training, *arguments):
        weights = training.learner.network.backbone.body.state_dict()
        seen.append(all(torch.equal(weights[key], value) for key, value in published.state_dict().items()))
        return step(training, *arguments)

    monkeypatch.setattr(timm, "create_model", create_offline)
    monkeypatch.setattr(TaskTraining, "step", watch)
    lab.run("--set", "backbone=timm:test_resnet", "--set", "learners=[finetune]", "--set", "training.epochs=1")
    assert seen == [True] + [False] * 8
