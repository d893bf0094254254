"""Learners of ordinary designs, sound and unsound."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from tood_bench.learners.base import Learner, ParameterGroup, Stage
from tood_bench.networks.heads import CosineHead
from tood_bench.networks.network import Backbone


class Freezes(Learner):
    def end_task(self):
        self.network.backbone.requires_grad_(False)

    def stages(self):
        return [
            Stage(
                self.task.images,
                frozen=[
                    each for each in self.network.modules() if self.task.number and isinstance(each, nn.BatchNorm2d)
                ],
            )
        ]


class Prototypes(Learner):
    def setup(self):
        self.means = torch.zeros(len(self.data.task_of_class), self.network.backbone.width)

    def stages(self):
        return []

    def end_task(self):
        for label in range(self.task.old, self.task.seen):
            self.means[label] = self.features_of(np.flatnonzero(self.data.labels == label)).mean(dim=0)

    def scored_logits(self, features):
        return -torch.cdist(features, self.means[: self.task.seen])


class Cosine(Learner):
    def setup(self):
        self.network.head = CosineHead(
            self.network.backbone.width, len(self.data.task_of_class), 10.0, learns_scale=False
        )


class TwoStages(Learner):
    def build(self, task):
        self.helper = nn.Linear(self.network.backbone.width, task.seen)

    def stages(self):
        groups = [ParameterGroup(list(self.network.parameters()), 0.5), ParameterGroup(list(self.helper.parameters()))]
        tuning = self.training.model_copy(update={"lr": 0.01, "drops": []})
        return [
            Stage(self.task.images, self.helped_loss, groups),
            Stage(self.task.images, training=tuning, frozen=[self.network.backbone], begin=self.halve_the_head),
        ]

    def helped_loss(self, batch):
        features = self.network.features(batch.images)
        return sum(F.cross_entropy(head(features), batch.labels) for head in (self.network.logits, self.helper))

    def halve_the_head(self):
        self.network.head.weight.data /= 2


class Branches(Backbone):
    def __init__(self, settings, image_size):
        super().__init__(settings, image_size)
        self.width, self.active, self.gains = 24, 1, {}
        self.branches = nn.ModuleList(nn.Linear(3 * image_size**2, 8) for _ in range(3))

    def forward(self, images):
        parts = [each(images.flatten(1)).tanh() * (at < self.active) for at, each in enumerate(self.branches)]
        return torch.cat(parts, dim=1) * self.gains.get("all", 1)


class Switches(Learner):
    def begin_task(self):
        self.network.backbone.active = self.task.number + 1
        return self.task.images


class HiddenCosine(Learner):
    def loss(self, batch):
        weight, _ = self.network.seen_head()
        return F.cross_entropy(
            10 * F.linear(F.normalize(self.network.features(batch.images)), F.normalize(weight)), batch.labels
        )


class HiddenState(Learner):
    def end_task(self):
        self.network.backbone.gains["all"] = 2


class GrowsLate(Learner):
    def begin_task(self):
        self.network.backbone.spare = nn.Linear(2, 2)
        return self.task.images
