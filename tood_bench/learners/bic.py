from collections.abc import Iterator
from itertools import repeat

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tood_bench.data.listing import rank_within_class
from tood_bench.learners.base import Batch, Learner, Step, distillation
from tood_bench.learners.bic_correction import Withheld, best_correction, correction_by_sgd
from tood_bench.learners.exemplars import renewed_exemplars
from tood_bench.learners.settings import BicSettings
from tood_bench.outputs import Integers
from tood_bench.shares import exact_share


class BiasCorrection(Learner):
    """Wu et al. 2019: replay and distil, then fit a scale and an offset for the new logits on withheld images."""

    Settings = BicSettings
    is_capturable = True
    distils = True

    def setup(self) -> None:
        self.scale = torch.ones(len(self.data.task_of_class), device=self.device)
        self.offset = torch.zeros_like(self.scale)

    def begin_task(self) -> Integers:
        if self.settings.validation_apart:
            return self._withhold_for_good()
        if not self.task.old:
            return self.task.images
        images = self.random.permutation(np.concatenate([self.task.images, self.exemplars]))
        labels = self.data.labels[images]
        withheld = rank_within_class(labels) < self._shares()[labels]
        self.validation, self.replayed = images[withheld], images[~withheld & (labels < self.task.old)]
        return images[~withheld & (labels >= self.task.old)] if self.settings.replay_batches else images[~withheld]

    def plan(self, images: Integers) -> Step:
        if self.task.old and self.settings.replay_batches:
            return Step(np.concatenate([images, self.sample(self.replayed)]))
        return Step(images)

    def loss(self, batch: Batch) -> Tensor:
        logits = self._student(self.network(batch.images))
        fit = F.cross_entropy(logits, batch.labels)
        if self.teacher is None:
            return fit
        own, taught = logits[:, : self.task.old], self._corrected(self.teacher(batch.images))
        temperature = self.settings.temperature
        if self.settings.softmax_over_batch:
            kept = F.cross_entropy(own / temperature, F.softmax(taught / temperature, dim=0))
        else:
            kept = distillation(own, taught, temperature)
        return torch.lerp(fit, kept, self.task.old / self.task.seen)

    def end_task(self) -> None:
        if self.task.old:
            epochs, labels = self._validation_logits(), self.labels_of(self.validation).cpu()
            shares = self._shares()
            # A small class gives fewer images, and still counts as much.
            withheld = Withheld(labels, self.task.old, torch.from_numpy(1 / shares) if np.ptp(shares) else None)
            if self.settings.correction_by_sgd:
                scale, offset = correction_by_sgd(epochs, withheld, self.training.batch_size)
            else:
                scale, offset = best_correction(next(epochs), withheld)
            if self.settings.newest_correction_only:
                self.setup()
            self.scale[self.task.old : self.task.seen], self.offset[self.task.old : self.task.seen] = scale, offset
        among = np.setdiff1d(self.task.images, self.validation) if self.settings.validation_apart else None
        self.exemplars = renewed_exemplars(self, self.settings.selection, among=among)

    def scored_head(self) -> tuple[Tensor, Tensor]:
        weight, bias = self.network.seen_head()
        if self.settings.score_uncorrected:
            return weight, bias
        return weight * self.scale[: len(bias), None], self._corrected(bias)

    def class_scores(self, features: Tensor) -> Tensor:
        return self._corrected(F.linear(features, *self.network.seen_head()))

    def watched(self) -> dict[str, float]:
        return {"scale": float(self.scale[self.task.old]), "offset": float(self.offset[self.task.old])}

    def _shares(self) -> Integers:
        return self.settings.withheld(np.bincount(self.data.labels)[: self.task.seen])

    def _withhold_for_good(self) -> Integers:
        """Each new class gives its first images, and the old classes' shares shrink to make room."""
        task, labels = self.task, self.data.labels
        size = int(self.settings.memory * exact_share(self.settings.validation))
        shares, usual = self._shares(), self.settings.withheld_of_class(task.seen)
        shares = np.where(shares < usual, shares, size // task.seen + (np.arange(task.seen) < size % task.seen))
        is_withheld = rank_within_class(labels[task.images]) < shares[labels[task.images]]
        withheld = np.concatenate([self.validation, task.images[is_withheld]]) if task.old else task.images[is_withheld]
        withheld = self.random.permutation(withheld)
        self.validation = withheld[rank_within_class(labels[withheld]) < shares[labels[withheld]]]
        self.replayed, new = self.exemplars, task.images[~is_withheld]
        return new if self.settings.replay_batches else np.concatenate([new, self.exemplars])

    @torch.no_grad()
    def _validation_logits(self) -> Iterator[Tensor]:
        """For one epoch after another. They differ only where the images are augmented."""
        while True:
            features = self.features_of(self.validation, augmented=self.settings.validation_apart)
            logits = self._student(F.linear(features, *self.network.seen_head())).cpu().double()
            yield from [logits] if self.settings.validation_apart else repeat(logits)

    def _corrected(self, logits: Tensor) -> Tensor:
        return logits * self.scale[: logits.shape[-1]] + self.offset[: logits.shape[-1]]

    def _student(self, logits: Tensor) -> Tensor:
        """Corrections that are kept must be trained through, or they would be applied twice."""
        return logits if self.settings.newest_correction_only else self._corrected(logits)
