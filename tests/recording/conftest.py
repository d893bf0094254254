import pytest
import torch
from torch import nn

from tood_bench.recording import Recorder


@pytest.fixture
def model():
    """Untrained, with a head wider than the six classes."""
    torch.manual_seed(0)
    return nn.Sequential(nn.Flatten(), nn.Linear(192, 12), nn.BatchNorm1d(12), nn.Dropout(), nn.Linear(12, 8))


@pytest.fixture
def record_all(lab, model):
    def record(out="mine", forward=None, **options):
        recorder = Recorder("suite.yaml", out, **options)
        for _ in range(recorder.data.tasks):
            recorder.record(model, forward)
        return recorder

    return record
