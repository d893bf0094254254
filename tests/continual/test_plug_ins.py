"""A user's learner is scored as it was trained, or is refused before it trains."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from tood_bench.continual import smoke_check
from tood_bench.learners.loop import TaskTraining
from tood_bench.runner import load_checkpoint
from tood_bench.runs.checkpoints import read_checkpoint


@pytest.fixture
def lab(lab):
    shutil.copy(Path(__file__).with_name("designs.py"), lab.folder)
    sys.modules.pop("designs", None)
    return lab


@pytest.fixture
def untried(monkeypatch):
    """The trial's own process takes seconds."""
    monkeypatch.setattr(smoke_check, "try_plug_in", lambda _: None)


def design(name):
    return "--set", f"learners=['designs:{name}']"


def weights(lab, task):
    (path,) = lab.results.glob(f"runs/*/task-{task}.safetensors")
    return read_checkpoint(path, torch.device("cpu"))["network"]


def test_a_frozen_backbone_stays_frozen(lab, untried):
    lab.run(*design("Freezes"))
    first, last = weights(lab, 0), weights(lab, 2)
    assert all(first[key].equal(last[key]) == key.startswith("backbone") for key in first)


def test_a_learner_may_have_no_steps(lab, untried):
    lab.run(*design("Prototypes"), "--set", "calibrators=[energy, mls]")
    result = lab.stored()[0]
    assert result.progress.train_images == 0
    assert result.summary["final_accuracy"] > 90


def test_a_branch_that_is_switched_on_is_scored(lab, untried):
    lab.suite(learners=["designs:Switches"], backbone="designs:Branches")
    lab.run()
    for task in range(3):
        features = load_checkpoint("suite.yaml", "designs:Switches", checkpoint=task).responses.features
        assert features.any(axis=0).sum() == 8 * (task + 1)


def test_a_head_that_is_not_affine_is_scored_by_its_own_logits(lab, untried):
    lab.suite(learners=["designs:Cosine"], calibrators=["energy", "odin"])
    lab.run()
    memory = load_checkpoint("suite.yaml", "designs:Cosine")
    rows, features = weights(lab, 2)["head.weight"].numpy(), memory.responses.features
    cosines = (features @ rows.T) / np.outer(np.linalg.norm(features, axis=1), np.linalg.norm(rows, axis=1))
    np.testing.assert_allclose(memory.responses.logits, 10 * cosines, atol=1e-4)
    assert memory.head is None


@pytest.mark.parametrize("steps", [2, 8, 11, 20])
def test_stages_and_own_modules_resume_bit_for_bit(lab, untried, monkeypatch, steps):
    lab.run(*design("TwoStages"), "--results", "unbroken")
    left, step = iter(range(steps)), TaskTraining.step
    with monkeypatch.context() as patch:
        patch.setattr(TaskTraining, "step", lambda *given: (next(left), step(*given))[1])
        assert lab.attempt(*design("TwoStages"), "--save-every", 0).status == 1
    lab.run(*design("TwoStages"))
    assert lab.rows() == lab.rows("unbroken")
    assert [(epoch["stage"], epoch["rate"]) for epoch in lab.stored()[0].training[1].epochs][1:3] == [
        (0, pytest.approx(5e-5)),
        (1, 0.01),
    ]


def test_the_trial_names_each_design_that_would_be_scored_wrongly(lab):
    names = ["HiddenCosine", "HiddenState", "GrowsLate"]
    message = lab.refusal(
        "--set", f"learners={[f'designs:{name}' for name in names]}", "--set", "backbone=designs:Branches"
    )
    causes = dict(zip(names, message.splitlines(), strict=True))
    assert "whose bias it never trains" in causes["HiddenCosine"]
    assert "It lacks network.backbone.gains" in causes["HiddenState"]
    assert "changed shape outside `build`" in causes["GrowsLate"]


def test_each_checkpoint_is_checked_too(lab, untried):
    answer = lab.attempt(*design("HiddenState"), "--set", "backbone=designs:Branches")
    assert "After task 0, its checkpoint's features differ" in answer.err
    assert not list(lab.results.glob("runs/*/task-*"))


def test_a_learner_may_name_its_own_backbone(lab):
    lab.suite(backbone="resnet18", learners=["lwf", {"name": "finetune", "backbone": "convnet"}])
    listed = lab.attempt("--dry-run").out
    lab.run("--set", "learners=[finetune]")
    (run,) = {result.run.id: result.run for result in lab.stored()}.values()
    assert (run.settings["backbone.name"], run.id in listed) == ("convnet", True)
