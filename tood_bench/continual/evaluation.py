"""From a checkpoint to its `Outputs`."""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F

from tood_bench.calibrators.numerics import unit_length
from tood_bench.continual.config import EvaluationConfig
from tood_bench.continual.features import LARGEST_KEPT_BYTES, Features
from tood_bench.continual.images import ImageSources, memory_images
from tood_bench.continual.training import Checkpoint, Trainer
from tood_bench.data.listing import Listing, rank_within_class
from tood_bench.data.sources import ImageRows
from tood_bench.learners.exemplars import herd_classes
from tood_bench.networks.frozen import FrozenModel
from tood_bench.outputs import Floats, Head, Integers, Memory, OodSet, Outputs, Responses, check_memory_size
from tood_bench.runs.pending import FORWARD_COST, Event
from tood_bench.seeds import derived_seed, random_stream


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
        ood = []
        for group, listing in evaluation.dataset.ood:
            images = ImageRows(self.sources.open(listing, format, is_tested=True), np.arange(len(listing)))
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
        )

    def first_test_features(self, evaluation: EvaluationConfig) -> Iterator[Floats]:
        """Each task's test features, just after it was learned."""
        for task in range(self.config.stream.tasks):
            yield self.features(self.trainer.restore(task)).of(evaluation.test, self._test_images(evaluation, task))

    def memory(self, features: Features, evaluation: EvaluationConfig, *, with_model: bool) -> Memory:
        checkpoint, calibration, stream = features.checkpoint, evaluation.calibration, self.config.stream
        listing, format = memory_images(self.config, evaluation)
        labels, seen = stream.columns(listing.labels), stream.seen(checkpoint.number)
        ranked = self._ranked(features, evaluation, listing, labels)
        rows = np.sort(ranked[rank_within_class(labels[ranked]) < calibration.quota(seen)])
        task_of_class = stream.task_of_class(checkpoint.number)
        check_memory_size(np.bincount(labels[rows], minlength=seen), task_of_class)

        seed = derived_seed(self.config.seed, "memory augmentation", checkpoint.number) if calibration.augment else None
        images = ImageRows(self.sources.open(listing, format), rows, seed)
        weight, bias = checkpoint.learner.scored_head()
        return Memory(
            _responses(checkpoint, features.of(listing, images), images),
            labels[rows],
            task_of_class,
            Head(weight.numpy(force=True), bias.numpy(force=True)),
            FrozenModel(checkpoint.learner.network, weight, bias) if with_model else None,
        )

    def _ranked(self, features: Features, evaluation: EvaluationConfig, listing: Listing, labels: Integers) -> Integers:
        """The candidates for the memory, best first. A class's order never changes, so its subsets nest."""
        checkpoint, calibration, stream = features.checkpoint, evaluation.calibration, self.config.stream
        ranked = random_stream(self.config.seed, "calibration memory").permutation(len(labels))
        ranked = ranked[labels[ranked] < stream.seen(checkpoint.number)]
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


@torch.no_grad()
def _responses(checkpoint: Checkpoint, features: Floats, images: ImageRows) -> Responses:
    weight, bias = checkpoint.learner.scored_head()
    return Responses(F.linear(torch.from_numpy(features), weight.cpu(), bias.cpu()).numpy(), features, images)


@torch.no_grad()
def _probabilities(checkpoint: Checkpoint, features: Floats | None) -> Floats:
    scores = checkpoint.learner.class_scores(torch.as_tensor(features, device=checkpoint.learner.device))
    return scores.cpu().softmax(dim=1, dtype=torch.float64).numpy()
