from types import SimpleNamespace

import numpy as np
import pytest

from tood_bench.calibrators import Head, Memory, Responses, respond


@pytest.fixture(scope="session")
def world():
    """Makes a memory, ID images in tight clusters, and OOD images that are weaker and belong to no cluster."""

    def make(task_of_class=(0, 0, 1, 1, 2, 2), per_class=20, width=64, signed=False, seed=0):
        random = np.random.default_rng(seed)
        classes = len(task_of_class)
        centres = 2.0 * (random.permutation(width) % 8 == np.arange(classes)[:, None])
        head = Head((centres - 0.25) / 4 + 0.02 * random.normal(size=centres.shape), 0.1 * random.normal(size=classes))

        def responses(features):
            features = features if signed else np.abs(features)
            return Responses(head(features), features)

        def familiar(labels):
            return responses(centres[labels] + 0.2 * random.normal(size=(len(labels), width)))

        labels = np.repeat(np.arange(classes), per_class)
        return SimpleNamespace(
            memory=Memory(familiar(labels), labels, np.array(task_of_class), head),
            test=familiar(np.arange(300) % classes),
            ood=responses(0.6 * random.normal(size=(200, width))),
        )

    return make


@pytest.fixture
def seeing():
    """A small model of four classes with its memory, bright ID images and faint OOD images."""
    import torch
    from torch import nn

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.body = nn.Sequential(nn.Flatten(), nn.BatchNorm1d(12), nn.ReLU())
            self.fc = nn.Linear(12, 4)
            self.fc.weight.data = torch.eye(4).repeat(1, 3) - 0.1
            self.fc.bias.data = torch.tensor([0.1, 0.0, -0.1, 0.2])
            self.register_buffer("input_std", torch.tensor([0.2, 0.25, 0.5]))

        def forward(self, images, return_feature=False):
            features = self.body(images)
            return (self.fc(features), features) if return_feature else self.fc(features)

    random, model = torch.Generator().manual_seed(0), Model().eval()

    def images(labels, brightness):
        patterns = brightness * torch.eye(4).repeat(1, 3)[labels].view(-1, 3, 2, 2)
        return 0.5 + patterns + 0.1 * torch.rand(patterns.shape, generator=random)

    labels = np.repeat(np.arange(4), 20)
    head = Head(model.fc.weight.detach().numpy(), model.fc.bias.detach().numpy())
    memory = Memory(respond(model, images(labels, 2.0)), labels, np.array([0, 0, 1, 1]), head, model)
    pixels = images(np.arange(100) % 4, 2.0)
    ood = respond(model, images(np.arange(40) % 4, 0.3))
    return SimpleNamespace(model=model, memory=memory, pixels=pixels, test=respond(model, pixels), ood=ood)
