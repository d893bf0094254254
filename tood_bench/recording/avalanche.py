"""Records an Avalanche strategy after each experience."""

from functools import partial
from typing import Any

import torch
from avalanche.core import SupervisedPlugin  # type: ignore
from avalanche.models import MultiTaskModule, TrainEvalModel  # type: ignore
from avalanche.training.plugins import EvaluationPlugin  # type: ignore
from torch import Tensor

from tood_bench.errors import UserError
from tood_bench.recording.recorder import Recorder


class RecorderPlugin(SupervisedPlugin):
    """Takes a `Recorder`, or its arguments. `accuracy` gathers what `record` gives after each experience."""

    def __init__(self, recorder: Any, *arguments: Any, **options: Any) -> None:
        super().__init__()
        if isinstance(recorder, Recorder) and (arguments or options):
            raise UserError("Give RecorderPlugin a Recorder or its arguments, not both.")
        self.recorder = recorder if isinstance(recorder, Recorder) else Recorder(recorder, *arguments, **options)
        self.accuracy: list[list[float]] = []

    def before_training(self, strategy: Any, **_: Any) -> None:
        if any(isinstance(module, MultiTaskModule) for module in strategy.model.modules()):
            raise UserError("A multi-head model needs the task of each image, and an OOD image has none.")
        # Other plugins finish the task in `after_training_exp`, as iCaRL's means and BiC's correction do.
        strategy.plugins = [*(plugin for plugin in strategy.plugins if plugin is not self), self]

    def before_training_exp(self, strategy: Any, **_: Any) -> None:
        labels, experience = self._column_labels(strategy), strategy.experience
        if max(columns := experience.classes_in_this_experience) >= len(labels):
            raise UserError(f"The experience has class {max(columns)}, which the suite's dataset lacks.")
        self.recorder.check_task(self.recorder.next_task, [labels[column] for column in columns])

    def after_training_exp(self, strategy: Any, **_: Any) -> None:
        before = {name: getattr(strategy, name) for name in ("mbatch", "mb_output", "is_training")}
        try:
            strategy.is_training = False
            forward, columns = partial(_evaluated, strategy), self._column_labels(strategy)
            self.accuracy.append(self.recorder.record(strategy.model, forward, columns=columns))
        finally:
            for name, value in before.items():
                setattr(strategy, name, value)

    def _column_labels(self, strategy: Any) -> list[int]:
        """A benchmark's columns are its dataset's targets, unless it renumbers them."""
        data = self.recorder.data
        labels = data.column_labels(data.columns)
        mapping = getattr(strategy.experience.benchmark, "class_mapping", None)
        if mapping is None:
            return labels
        pairs = [(column, label) for column, label in zip(mapping, labels, strict=False) if column >= 0]
        if len(label_of := dict(pairs)) < len(pairs):
            raise UserError("The benchmark numbers each experience's classes from 0, so classes share columns.")
        return [label_of.get(column, -1) for column in range(max(label_of) + 1)]


def _evaluated(strategy: Any, images: Tensor) -> dict[str, Tensor]:
    """What the strategy's own evaluation makes of a batch, without telling its metrics."""
    zeros = torch.zeros(len(images), dtype=torch.long, device=images.device)
    strategy.mbatch = [images, zeros, zeros]
    model, linear = strategy.model, None
    if isinstance(model, TrainEvalModel):  # iCaRL predicts by class means, and its logits are the linear head's.
        features = model.feature_extractor(images)
        linear, strategy.mb_output = model.train_classifier(features), model.eval_classifier(features)
    else:
        strategy.mb_output = strategy.forward()
    for plugin in strategy.plugins:  # BiC corrects its logits here.
        if hasattr(plugin, "after_eval_forward") and not isinstance(plugin, EvaluationPlugin):
            plugin.after_eval_forward(strategy)
    return {"logits": strategy.mb_output} if linear is None else {"logits": linear, "class_scores": strategy.mb_output}
