from dataclasses import replace

import numpy as np
import pytest
import torch

from tood_bench.data.decoding import ImageFormat
from tood_bench.data.sources import ImageSource
from tood_bench.learners.base import TrainingData
from tood_bench.learners.catalog import LEARNERS
from tood_bench.learners.settings import TrainingSettings
from tood_bench.networks.borrowed import Timm
from tood_bench.networks.catalog import TimmSettings
from tood_bench.networks.convnet import ConvNet
from tood_bench.networks.network import Network

FORMAT = ImageFormat(8, False, (0.5, 0.5, 0.5), (0.25, 0.25, 0.25), "crop_flip")


class Patterns(ImageSource):
    """Each class is one random pattern, with noise."""

    def __init__(self, labels, device, size=8):
        super().__init__(replace(FORMAT, size=size), device)
        random = np.random.default_rng(0)
        patterns = random.uniform(50, 200, (labels.max() + 1, 1, 1, 3))
        self.images = torch.tensor(
            random.normal(patterns[labels], 20, (len(labels), size, size, 3)).clip(0, 255)
        ).byte()

    def loaded(self, draws):
        return ({"pixels": self.images[rows].to(self.device)} for rows, _ in draws)


@pytest.fixture
def make_learner():
    """Three tasks of two classes."""

    def make(name, *, sizes=(20,) * 6, device="cpu", backbone=None, training=None, **settings):
        torch.manual_seed(0)
        labels, kind = np.repeat(np.arange(6), sizes), LEARNERS.find(name).load() if isinstance(name, str) else name
        if name == "l2p" or settings.get("adapter"):
            backbone = backbone or Timm(TimmSettings(model="test_vit", pretrained=False), 16)
        size = getattr(backbone, "image_size", 8)
        network = Network(backbone or ConvNet(None, 8), 6, FORMAT.mean, FORMAT.std, "float32").to(device)
        data = TrainingData(Patterns(labels, torch.device(device), size), labels, np.arange(6) // 2)
        schedule = TrainingSettings(**{"epochs": 4, "batch_size": 8, "lr": 0.05, **(training or {})})
        return kind(kind.Settings(**settings), schedule, network, data)

    return make
