"""Tries a run's methods on made-up data of the real shapes, so that a refusal comes before the training."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from tood_bench.calibrators import cross_fitted_scores
from tood_bench.continual.config import RunConfig
from tood_bench.continual.features import LARGEST_KEPT_BYTES
from tood_bench.continual.plan import memory_sizes
from tood_bench.continual.training import learner_state, new_learner
from tood_bench.data.sources import Draw, ImageRows, ImageSource
from tood_bench.errors import Problems, UserError, located
from tood_bench.learners.base import Learner
from tood_bench.networks.frozen import FrozenModel
from tood_bench.outputs import Head, Integers, Memory, Responses
from tood_bench.runs.checkpoints import state_bytes
from tood_bench.settings import digest
from tood_bench.suite.methods import ConfiguredMethod


class SmokeCheck:
    """Remembers what it has tried, since most runs of a suite share their shapes."""

    def __init__(self) -> None:
        self._sizes: dict[str, int] = {}
        self._tried: set[str] = set()

    def bytes_a_task(self, config: RunConfig) -> int:
        """The most disk that one checkpoint takes. Raises `UserError` if a method refuses the run."""
        key = digest([config.dataset.name, config.stream.sizes, config.dataset.format.size, config.learner.identity()])
        if key not in self._sizes:
            with located(f'{config.learner.where}, "{config.learner.method.name}"'):
                learner = new_learner(config, _Noise(config.dataset.format, torch.device("cpu")), "float32")
                weights = state_bytes(learner_state(learner))
            first = config.evaluations[0]
            features = (
                4 * learner.network.backbone.width * (len(first.test) + sum(len(each) for _, each in first.dataset.ood))
            )
            self._sizes[key] = weights + (features if features <= LARGEST_KEPT_BYTES else 0)
            self._try_calibrators(config, learner)
        return self._sizes[key]

    def _try_calibrators(self, config: RunConfig, learner: Learner) -> None:
        if self._is_new("pretrained", config.backbone.identity()):
            learner.network.backbone.load_pretrained()
        is_signed = bool((learner.features_of(np.arange(2)) < 0).any())
        problems = Problems()
        for evaluation in config.evaluations:
            for checkpoint in {0, config.stream.tasks - 1}:
                sizes = memory_sizes(config, evaluation.calibration, checkpoint)
                task_of_class = config.stream.task_of_class(checkpoint)
                for choice in evaluation.calibrators.values():
                    if self._is_new(choice.identity(), sizes.tolist(), task_of_class.tolist(), is_signed):
                        with problems.noted(), located(f'{choice.where}, "{choice.method.name}"'):
                            _try(choice, learner, sizes, task_of_class, is_signed)
        problems.raise_any()

    def _is_new(self, *case: object) -> bool:
        count = len(self._tried)
        self._tried.add(digest(case))
        return len(self._tried) > count


def _try(choice: ConfiguredMethod, learner: Learner, sizes: Integers, task_of_class: Integers, is_signed: bool) -> None:
    calibrator = choice.calibrator()
    needs_model = "model" in calibrator.needs
    if needs_model and task_of_class.max():  # Running the model is slow, and the first checkpoint has shown enough.
        return
    random, labels = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    width = learner.network.backbone.width
    head = Head(random.normal(size=(len(sizes), width)) / width**0.5, np.zeros(len(sizes)))
    features = random.normal(size=(len(labels), width)) + 4 * head.weight[labels]
    features = features if is_signed else features.clip(min=0)
    model = (
        FrozenModel(learner.network, torch.tensor(head.weight).float(), torch.tensor(head.bias).float())
        if needs_model
        else None
    )
    images = ImageRows(learner.data.source, np.arange(len(labels)))
    memory = Memory(Responses(head(features), features, images), labels, task_of_class, head, model)
    try:
        if needs_model:
            calibrator.fitted(memory)
        else:
            cross_fitted_scores(calibrator, memory)
    except UserError:
        raise
    except Exception:  # Made-up data may be to blame. If it is not, the run records the failure.
        return


class _Noise(ImageSource):
    def pixels(self, draws: Sequence[Draw]) -> Iterator[Tensor]:
        for rows, _ in draws:
            yield torch.randint(256, (len(rows), self.format.size, self.format.size, 3), dtype=torch.uint8)
