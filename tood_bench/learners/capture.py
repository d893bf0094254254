"""Replays a recording of the step, which saves a GPU some hundreds of launches. Each recording checks itself."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from tood_bench.learners.step import Inputs, Update, shapes_of

Replay = Callable[[], Tensor]
Recorder = Callable[[Callable[[], Tensor]], Replay]
"""Records a step, and gives what does it again and returns its loss. The step may be carried out meanwhile."""

PLAIN_STEPS_FIRST = 2
"""Of each shape. They create the momentum, and let the libraries choose their kernels."""
MOST_RECORDINGS = 4
TOLERANCE = 0.02
"""Of each tensor's change in the step. A GPU's sums are not ordered, so two plain steps differ too."""


def cuda_graph(step: Callable[[], Tensor]) -> Replay:
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()  # A stream's first step sets up workspaces, which a capture may not.
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        loss = step()
    torch.cuda.current_stream().wait_stream(stream)

    def replay() -> Tensor:
        graph.replay()
        return loss

    return replay


@dataclass
class _Recording:
    inputs: Inputs
    replay: Replay
    checks_due: int = 2
    """The second is on another batch than the one that was recorded."""

    def __call__(self, inputs: Inputs) -> Tensor:
        for name, fixed in self.inputs.items():
            fixed.copy_(inputs[name])
        return self.replay()


class CapturedUpdate:
    """An `Update` that is replayed where it can be. After a fault it takes plain steps, and `fault` says why."""

    def __init__(self, update: Update, recorder: Recorder) -> None:
        self.update, self.recorder = update, recorder
        self.met: Counter[object] = Counter()
        self.recordings: dict[object, _Recording] = {}
        self.fault: str | None = None
        self.replays = 0

    def check_again(self) -> None:
        for recording in self.recordings.values():
            recording.checks_due = max(recording.checks_due, 1)

    def __call__(self, inputs: Inputs) -> Tensor:
        shapes = shapes_of(inputs)
        self.met[shapes] += 1
        recording = self.recordings.get(shapes)
        if recording and not recording.checks_due:
            self.replays += 1
            return recording(inputs)
        has_room = len(self.recordings) < MOST_RECORDINGS and self.met[shapes] > PLAIN_STEPS_FIRST
        return self._checked(shapes, inputs) if recording or (has_room and not self.fault) else self.update(inputs)

    def _checked(self, shapes: object, inputs: Inputs) -> Tensor:
        """Replays the step, takes it back, and takes the plain one, which is the one that counts."""
        before = _Snapshot(self.update)
        try:
            if shapes not in self.recordings:
                fixed = {name: each.clone() for name, each in inputs.items()}
                self.recordings[shapes] = _Recording(fixed, self.recorder(lambda: self.update(fixed)))
                before.restore()
            replayed_loss, replayed = self.recordings[shapes](inputs).clone(), _Snapshot(self.update)
        except Exception as error:  # If the step itself or the card is at fault, the plain step raises it again.
            self._give_up(f"capture failed: {str(error).partition(chr(10))[0][:200] or type(error).__name__}")
            before.restore()
            return self.update(inputs)
        before.restore()
        loss = self.update(inputs)
        self.recordings[shapes].checks_due -= 1
        if differing := _first_difference(before, replayed, _Snapshot(self.update), replayed_loss, loss):
            self._give_up(f"a replayed step differed from the plain one in {differing}")
        return loss

    def _give_up(self, fault: str) -> None:
        self.fault = fault
        self.recordings.clear()


class _Snapshot:
    """All that a step can change."""

    def __init__(self, update: Update) -> None:
        self.update, learner = update, update.learner
        self.attributes = dict(vars(learner))
        optimizer = dict(enumerate(update.optimizer.state.values()))
        parts = {"network": learner.network, "teacher": learner.teacher, "optimizer": optimizer, **learner.state()}
        self.live = dict(_leaves(parts, ""))
        self.values = {
            name: each.detach().clone() if isinstance(each, Tensor) else each for name, each in self.live.items()
        }
        self.drawn = learner.random.bit_generator.state
        self.generator = torch.get_device_module(learner.device) if learner.device.type != "cpu" else torch
        self.torch_drawn = self.generator.get_rng_state() if self._has_generator else None

    @property
    def _has_generator(self) -> bool:
        return self.generator is torch or self.generator.is_initialized()

    @torch.no_grad()
    def restore(self) -> None:
        vars(self.update.learner).update(self.attributes)
        self.update.optimizer.zero_grad()
        self.update.learner.random.bit_generator.state = self.drawn
        if self.torch_drawn is not None:
            self.generator.set_rng_state(self.torch_drawn)
        for name, each in self.live.items():
            if isinstance(each, Tensor):
                each.copy_(self.values[name])


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, nn.Module):
        value = value.state_dict()
    if isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, f"{name}.{key}".lstrip("."))
    elif isinstance(value, Tensor | int | float | str):
        yield name, value


def _first_difference(
    before: _Snapshot, replayed: _Snapshot, plain: _Snapshot, replayed_loss: Tensor, loss: Tensor
) -> str | None:
    if before.drawn != plain.drawn:
        return "self.random, which the loss draws from"
    verdicts = {"the loss": (replayed_loss - loss).abs() > TOLERANCE * loss.abs()}
    for name, ours in plain.values.items():
        start, theirs = before.values.get(name), replayed.values.get(name)
        if not isinstance(ours, Tensor):
            if ours != start:
                return name
        elif not isinstance(start, Tensor) or plain.live[name].data_ptr() != before.live[name].data_ptr():
            return f"{name}, which is not changed in place"
        else:
            ours, start, theirs = ours.float(), start.float(), torch.as_tensor(theirs).float()
            allowed = TOLERANCE * (ours - start).norm() + 1e-7 * ours.norm() + 1e-9
            verdicts[name] = ~((theirs - ours).norm() <= allowed)
    differs = torch.stack([each.to(loss.device) for each in verdicts.values()]).tolist()
    return next((name for name, verdict in zip(verdicts, differs, strict=True) if verdict), None)
