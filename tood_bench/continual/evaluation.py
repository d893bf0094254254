"""From a checkpoint to its `Outputs`."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from tood_bench.calibrators.numerics import unit_length
from tood_bench.continual.config import EvaluationConfig
from tood_bench.continual.features import LARGEST_KEPT_BYTES, Features
from tood_bench.continual.head_copy import HeadCopies
from tood_bench.continual.images import ImageSources, memory_images
from tood_bench.continual.memory import augmentation_seed, shuffled_rows, within_quota
from tood_bench.continual.training import Checkpoint, Trainer
from tood_bench.data.listing import Listing
from tood_bench.data.sources import ImageRows
from tood_bench.learners.exemplars import herd_classes
from tood_bench.outputs import Floats, Head, Integers, Memory, OodSet, Outputs, Responses, check_memory_size
from tood_bench.runs.pending import FORWARD_COST, Event

_ROWS_AT_ONCE = 16_384


class Evaluator:
    def __init__(self, trainer: Trainer, sources: ImageSources) -> None:
        self.trainer, self.sources, self.config = trainer, sources, trainer.config
        self._herded: dict[tuple[str, int], Integers] = {}

    def features(self, checkpoint: Checkpoint) -> Features:
        first = self.config.evaluations[0]
        images = len(first.test) + sum(len(listing) for _, listing in first.dataset.ood)
        is_kept = (
            self.sources.device.type == "cpu"
            and 4 * images * checkpoint.learner.network.backbone.width <= LARGEST_KEPT_BYTES
        )
        folder = self.trainer.folder.features if is_kept else None
        return Features(checkpoint, folder, lambda count: self.trainer.listen(Event(work=FORWARD_COST * count)))

    def outputs(self, features: Features, evaluation: EvaluationConfig, *, with_model: bool) -> Outputs:
        checkpoint, format = features.checkpoint, evaluation.dataset.format
        tasks = [self._test_images(evaluation, task) for task in range(checkpoint.number + 1)]
        test_images = ImageRows(tasks[0].source, np.concatenate([task.rows for task in tasks]))
        test_features = np.concatenate([features.of(evaluation.test, task) for task in tasks])
        ood, conventions = [], evaluation.dataset.conventions
        for group, listing in evaluation.dataset.ood:
            count = conventions.ood_images(len(listing), checkpoint.number, self.config.stream.tasks)
            images = ImageRows(self.sources.open(listing, format, is_tested=True), np.arange(count))
            ood.append(OodSet(listing.name, group, _responses(checkpoint, features.of(listing, images), images)))
        memory = self.memory(features, evaluation, with_model=with_model)
        test_probabilities = _probabilities(checkpoint, test_features)
        return Outputs(
            memory=memory,
            test=_responses(checkpoint, test_features, test_images),
            test_labels=self.config.stream.columns(evaluation.test.labels[test_images.rows]),
            ood=tuple(ood),
            test_predictions=test_probabilities.argmax(axis=1),
            test_probabilities=test_probabilities,
            memory_probabilities=_probabilities(checkpoint, memory.responses.features),
            conventions=conventions,
        )

    def test_rows(self, evaluation: EvaluationConfig, checkpoint: int) -> Integers:
        """The test set's rows, in the order of the outputs."""
        return np.concatenate([self._test_images(evaluation, task).rows for task in range(checkpoint + 1)])

    def predictions(self, features: Features, responses: Responses) -> Integers:
        return _probabilities(features.checkpoint, responses.features).argmax(axis=1)

    def first_test_features(self, evaluation: EvaluationConfig) -> Iterator[Floats]:
        """Each task's test features, just after it was learned."""
        for task in range(self.config.stream.tasks):
            yield self.features(self.trainer.restore(task)).of(evaluation.test, self._test_images(evaluation, task))

    def memory(self, features: Features, evaluation: EvaluationConfig, *, with_model: bool) -> Memory:
        checkpoint, calibration, stream = features.checkpoint, evaluation.calibration, self.config.stream
        listing, format = memory_images(self.config, evaluation)
        labels, seen = stream.columns(listing.labels), stream.seen(checkpoint.number)
        ranked = self._ranked(features, evaluation, listing, labels)
        rows = within_quota(ranked, labels, calibration.quota(seen))
        task_of_class = stream.task_of_class(checkpoint.number)
        check_memory_size(np.bincount(labels[rows], minlength=seen), task_of_class)

        seed = augmentation_seed(self.config, calibration, checkpoint.number)
        images = ImageRows(self.sources.open(listing, format), rows, seed)
        learner, head = checkpoint.learner, checkpoint.learner.scored_head()
        return Memory(
            _responses(checkpoint, features.of(listing, images), images),
            labels[rows],
            task_of_class,
            head and Head(*(each.numpy(force=True) for each in head)),
            learner.frozen_model() if with_model else None,
            HeadCopies(learner, self.config.seed, rows[:0] if calibration.source == "held_out" else rows),
        )

    def _ranked(self, features: Features, evaluation: EvaluationConfig, listing: Listing, labels: Integers) -> Integers:
        """The candidates for the memory, best first."""
        checkpoint, calibration, stream = features.checkpoint, evaluation.calibration, self.config.stream
        ranked = shuffled_rows(self.config, labels, checkpoint.number)
        if calibration.source == "replay":
            ranked = ranked[np.isin(ranked, checkpoint.learner.exemplars)]
        if calibration.selection == "random":
            return ranked
        source = self.sources.open(*memory_images(self.config, evaluation))

        def herded(at: Features, rows: Integers) -> Integers:
            quota = calibration.quota(stream.seen(at.checkpoint.number))
            return rows[herd_classes(unit_length(at.of(listing, ImageRows(source, rows))), labels[rows], quota)]

        if calibration.source == "replay":  # The learner changes these candidates, so no order can last.
            return herded(features, np.sort(ranked))
        for task in range(checkpoint.number + 1):
            if (evaluation.id, task) not in self._herded:
                then = features if task == checkpoint.number else self.features(self.trainer.restore(task))
                self._herded[evaluation.id, task] = herded(then, np.flatnonzero(stream.task_of_class()[labels] == task))
        return np.concatenate([self._herded[evaluation.id, task] for task in range(checkpoint.number + 1)])

    def _test_images(self, evaluation: EvaluationConfig, task: int) -> ImageRows:
        stream = self.config.stream
        rows = np.flatnonzero(stream.task_of_class()[stream.columns(evaluation.test.labels)] == task)
        return ImageRows(self.sources.open(evaluation.test, evaluation.dataset.format, is_tested=True), rows)


def _responses(checkpoint: Checkpoint, features: Floats, images: ImageRows) -> Responses:
    return Responses(_applied(checkpoint.learner.scored_logits, features, checkpoint).numpy(), features, images)


def _probabilities(checkpoint: Checkpoint, features: Floats | None) -> Floats:
    return _applied(checkpoint.learner.class_scores, features, checkpoint).softmax(dim=1, dtype=torch.float64).numpy()


@torch.no_grad()
def _applied(head: Callable[[Tensor], Tensor], features: Floats | None, checkpoint: Checkpoint) -> Tensor:
    parts = torch.as_tensor(features).split(_ROWS_AT_ONCE)
    return torch.cat([head(part.to(checkpoint.learner.device)).float().cpu() for part in parts])
