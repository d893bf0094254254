import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader
from torchvision.transforms import ToTensor

from tood_bench.errors import UserError
from tood_bench.recording import Recorder, score
from tood_bench.runner import load_checkpoint
from tood_bench.scoring.saved import read_step

ORDER = [4, 1, 5, 0, 3, 2]


def first_step(model, forward=None, **options):
    recorder = Recorder("suite.yaml", "mine", **options)
    recorder.record(model, forward)
    return read_step(recorder.out / "step_0.npz", 0)


@pytest.mark.parametrize("setting", ["datasets.class_order=shuffled", "calibration.source=held_out"])
def test_a_built_in_model_gets_its_own_numbers_again(lab, setting):
    settings = [setting, "seeds=[3]"]
    lab.run(*(word for each in settings for word in ("--set", each)))
    recorder = Recorder("suite.yaml", "mine", settings=settings, columns="arrival")
    for task in range(3):
        memory = load_checkpoint("suite.yaml", "der", checkpoint=task, settings=settings, device="cpu")
        recorder.record(memory.model)
        recorded = read_step(recorder.out / f"step_{task}.npz", task).memory
        np.testing.assert_array_equal(recorded.labels, memory.labels)
        np.testing.assert_allclose(recorded.responses.logits, memory.responses.logits, atol=1e-4)
    frame = score("mine", suite="suite.yaml", settings=[setting]).set_index(["calibrator", "metric"]).value
    for result in lab.stored():
        for metric in ("avg_inc_auroc", "final_accuracy"):
            assert frame[result.score.calibrator, metric] == pytest.approx(result.summary[metric], abs=0.01)


@pytest.mark.parametrize(
    ("columns", "seen"), [("label", [4, 1]), ("arrival", [0, 1]), ([0, -1, 1, 2, 3, 5, -1, 4], [7, 2])]
)
def test_columns_follow_the_class_order(lab, model, columns, seen):
    recorder = Recorder("suite.yaml", "mine", settings=[f"datasets.class_order={ORDER}"], columns=columns)
    (accuracy,) = recorder.record(model, classes=[1, 4])
    images, targets = next(iter(DataLoader(recorder.data.test(0), 100)))
    logits = model.eval()(images).detach()[:, seen]
    np.testing.assert_allclose(read_step(recorder.out / "step_0.npz", 0).test.logits, logits, atol=1e-5)
    assert accuracy == 100 * (torch.tensor(seen)[logits.argmax(1)] == targets).double().mean()


def test_modes_statistics_and_random_state_are_put_back(lab, model):
    def draws(between):
        random.seed(0), np.random.seed(0), torch.manual_seed(0)  # noqa: NPY002
        between()
        return random.random(), np.random.rand(), torch.rand(1)  # noqa: NPY002

    def noisy(images):
        return model(images + random.random() * np.random.rand() * torch.rand(1))  # noqa: NPY002

    model[3].eval()
    assert draws(lambda: first_step(model, noisy)) == draws(lambda: None)
    assert [each.training for each in model] == [True, True, True, False, True]
    assert model[2].num_batches_tracked == 0
    assert not any(each._forward_pre_hooks for each in model)


def test_the_head_takes_in_a_correction_that_follows_it(lab, model):
    outputs = first_step(model, lambda images: model(images) * torch.arange(1, 9) - 2)
    assert outputs.test.features.shape == (16, 12)
    np.testing.assert_allclose(outputs.memory.head(outputs.test.features), outputs.test.logits, atol=1e-4)


class Cosine(nn.Linear):
    def forward(self, features):
        return 10 * F.linear(F.normalize(features), F.normalize(self.weight))


def test_a_cosine_head_gives_features_but_no_head(lab, model):
    model[4] = Cosine(12, 8)
    outputs = first_step(model)
    assert (outputs.test.features.shape, outputs.memory.head) == ((16, 12), None)


def test_a_mapping_gives_features_and_another_way_to_predict(lab, model):
    def forward(images):
        logits = model(images)
        return {"logits": logits**3, "features": images.mean(dim=(2, 3)), "class_scores": -logits}

    outputs = first_step(model, forward)
    assert outputs.test.features.shape == (16, 3)
    np.testing.assert_array_equal(outputs.test_predictions, outputs.test.logits.argmin(axis=1))


@pytest.mark.parametrize(
    ("options", "call", "message"),
    [
        ({}, {"task": 1}, "cannot be recorded before task 0"),
        ({}, {"task": 3}, "There is no task 3"),
        ({}, {"classes": [0, 2]}, "labels 0, 2, but the suite's has 0, 1"),
        ({}, {"columns": [0, 5]}, "no column for label 1"),
        ({}, {"forward": lambda x: (x, x)}, "not tuple"),
        ({}, {"forward": lambda x: x.flatten(1)[:, :1]}, "gives 1 columns"),
        ({}, {"forward": lambda x: x.flatten(1)[:, :6].log_softmax(1)[:, :2].log_softmax(1)}, "log-softmax"),
        ({"settings": ["datasets.class_order=1993"]}, {}, "say how the model numbers its columns"),
        ({"transform": np.asarray}, {}, "tensors of one shape"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(lab, model, options, call, message):
    recorder = Recorder("suite.yaml", "mine", **options)
    with pytest.raises(UserError, match=message):
        recorder.record(model, **call)
    assert model.training
    assert not list(recorder.out.iterdir())


def test_earlier_steps_are_resumed_or_overwritten_only_when_asked(lab, model, record_all):
    whole = record_all("whole").manifest.steps
    Recorder("suite.yaml", "mine").record(model)
    with pytest.raises(UserError, match="already has steps"):
        Recorder("suite.yaml", "mine")
    for other in ({"seed": 2}, {"transform": ToTensor()}, {"settings": ["datasets.tasks=2"]}):
        with pytest.raises(UserError, match="cannot be resumed"):
            Recorder("suite.yaml", "mine", resume=True, **other)
    resumed = Recorder("suite.yaml", "mine", resume=True)
    assert [len(resumed.record(model)) for _ in range(2)] == [2, 3]
    assert resumed.manifest.steps == whole

    Recorder("suite.yaml", "mine", overwrite=True).record(model)
    assert sorted(path.name for path in resumed.out.iterdir()) == ["recording.json", "step_0.npz"]
