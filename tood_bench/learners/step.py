"""The one training step. It reads tensors that are on the device, and never waits for it."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, islice

import numpy as np
import torch
from torch import Tensor, nn

from tood_bench.devices import is_fused, upload
from tood_bench.learners.base import Batch, Learner, ParameterGroup, Stage
from tood_bench.learners.settings import TrainingSettings

Inputs = Mapping[str, Tensor]
"""`labels`, `rate`, `fresh` (whose length counts), each note under `note:`, and what the source assembles."""

_NOTE = "note:"
_STEPS_AN_UPLOAD = 256


class Update:
    """Gathers and augments a batch, takes its loss, clips the gradient and moves the weights of one stage."""

    def __init__(self, learner: Learner, stage: Stage) -> None:
        self.learner, self.loss = learner, stage.loss or learner.loss
        self.settings, self.has_pixels = stage_training(learner, stage), stage.has_pixels
        frozen = {id(weight) for module in stage.frozen for weight in module.parameters()}
        given = [ParameterGroup(list(learner.modules().parameters()))] if stage.parameters is None else stage.parameters
        groups = [
            ParameterGroup(trained, rate)
            for weights, rate in given
            if (trained := [weight for weight in weights if weight.requires_grad and id(weight) not in frozen])
        ]
        self.parameters: list[nn.Parameter] = [weight for group in groups for weight in group.parameters]
        self.shares = [group.rate for group in groups]
        self.optimizer = _optimizer(groups, self.settings, learner.device)

    def batch(self, inputs: Inputs) -> Batch:
        source = self.learner.data.source
        notes = {name.removeprefix(_NOTE): note for name, note in inputs.items() if name.startswith(_NOTE)}
        images = source.normalise(source.assembled(inputs)) if self.has_pixels else inputs["fresh"]
        return Batch(images, inputs["labels"], len(inputs["fresh"]), notes)

    def __call__(self, inputs: Inputs) -> Tensor:
        loss, fused = self.loss(self.batch(inputs)), is_fused(self.learner.device)
        loss.backward(inputs=self.parameters)
        if self.settings.clip_norm:
            torch.nn.utils.clip_grad_norm_(self.parameters, self.settings.clip_norm, foreach=fused)
        for group, share in zip(self.optimizer.param_groups, self.shares, strict=True):
            group["lr"] = inputs["rate"] if share == 1 else inputs["rate"] * share
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.detach()

    def optimizer_state(self) -> dict[int, dict[str, Tensor]]:
        return self.optimizer.state_dict()["state"]

    def load_optimizer_state(self, state: Mapping[int, Mapping[str, Tensor]]) -> None:
        for number, slots in state.items():
            weight = self.parameters[number]
            # Files hold contiguous arrays, but a fused step walks a weight and its momentum in memory order.
            self.optimizer.state[weight] = {
                name: torch.empty_like(weight).copy_(value) if value.shape == weight.shape else value
                for name, value in slots.items()
            }


def stage_training(learner: Learner, stage: Stage) -> TrainingSettings:
    return stage.training or learner.training.of_task(learner.task.number)


def step_arrays(
    learner: Learner, images: np.ndarray, fresh: int, notes: Mapping[str, np.ndarray], rate: float
) -> dict[str, np.ndarray]:
    """A step's part of its `Inputs`, on the host."""
    return {
        "labels": learner.data.labels[images],
        "fresh": np.empty((fresh, 0), np.uint8),
        "rate": np.array(rate, np.float64 if learner.device.type == "cpu" else np.float32),
        **{_NOTE + name: note for name, note in notes.items()},
    }


def shapes_of(inputs: Mapping[str, Tensor] | Mapping[str, np.ndarray]) -> tuple[object, ...]:
    return tuple((name, each.shape, each.dtype) for name, each in inputs.items())


def uploaded(steps: Iterator[dict[str, np.ndarray]], device: torch.device) -> Iterator[dict[str, Tensor]]:
    """Neighbouring steps of the same shapes share one upload."""
    for _, alike in groupby(steps, shapes_of):
        while part := list(islice(alike, _STEPS_AN_UPLOAD)):
            stacks = {name: upload(np.stack([step[name] for step in part]), device) for name in part[0]}
            if not is_fused(device):  # Other optimisers read the rate on the host.
                stacks["rate"] = torch.from_numpy(np.stack([step["rate"] for step in part]))
            for number in range(len(part)):
                yield {name: stack[number] for name, stack in stacks.items()}


def _optimizer(
    groups: Sequence[ParameterGroup], given: TrainingSettings, device: torch.device
) -> torch.optim.Optimizer:
    listed = [{"params": group.parameters} for group in groups] or [{"params": []}]
    decay, fused = given.weight_decay, is_fused(device)
    if given.optimizer == "adamw":
        betas, capturable = (given.momentum, 0.999), device.type == "cuda"
        return torch.optim.AdamW(listed, given.lr, betas, weight_decay=decay, fused=fused, capturable=capturable)
    return torch.optim.SGD(listed, given.lr, given.momentum, weight_decay=decay, fused=fused)
