import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tood_bench.data.augment import draw_crops
from tood_bench.devices import upload
from tood_bench.learners.base import Batch, Learner, Step
from tood_bench.learners.exemplars import offer_to_reservoir, renewed_exemplars
from tood_bench.learners.settings import DerSettings
from tood_bench.outputs import Integers


class DarkExperienceReplay(Learner):
    """Buzzega et al. 2020 (DER++): replay one batch of exemplars for its labels, R1, and one for its old logits, R2."""

    Settings = DerSettings
    is_capturable = True

    def setup(self) -> None:
        self.logits = torch.zeros(self.settings.memory, len(self.data.task_of_class), device=self.device)
        self.widths = torch.zeros(self.settings.memory, dtype=torch.long, device=self.device)
        self.offered = 0

    def plan(self, images: Integers) -> Step:
        first, second = (self.sample(np.arange(len(self.exemplars))) for _ in range(2))
        step = np.concatenate([images, self.exemplars[first], self.exemplars[second]])
        notes: dict[str, np.ndarray] = {"second": second}
        if self.settings.augment_twice:
            crops = draw_crops(len(second), self.data.source.format.size, self.random)
            notes["crops"] = crops[:1].repeat(len(second), axis=0) if self.settings.shared_crop else crops
        if self.settings.selection == "reservoir":
            admitted = offer_to_reservoir(self.exemplars, images, self.offered, self.settings.memory, self.random)
            self.exemplars, self.offered = admitted.exemplars, self.offered + len(images)
            # Repeated to the batch's length, so that every step has the same shapes.
            notes |= {"slots": np.resize(admitted.slots, len(images)), "rows": np.resize(admitted.rows, len(images))}
            notes["admits"] = np.array([len(admitted.slots) > 0])
        return Step(step, notes)

    def loss(self, batch: Batch) -> Tensor:
        slots = batch.notes["second"]
        if len(slots):
            sizes = [batch.fresh, len(slots), len(slots)]
            new, first, second = self._forward(batch, sizes)
            labels = batch.labels.split(sizes)
            if self.settings.joint_forward:
                fit = F.cross_entropy(torch.cat([new, first]), batch.labels[: -len(slots)])
                recalled = F.cross_entropy(second, labels[2])
            else:
                fit, recalled = F.cross_entropy(new, labels[0]), F.cross_entropy(first, labels[1])
            loss = fit + self.settings.alpha * self._logit_error(second, slots) + self.settings.beta * recalled
        else:
            new = self.network(batch.images)
            loss = F.cross_entropy(new, batch.labels)
        if self.settings.selection == "reservoir":
            slots, admits, seen = batch.notes["slots"], batch.notes["admits"], self.task.seen
            self.logits[slots, :seen] = new.detach()[batch.notes["rows"]].where(admits, self.logits[slots, :seen])
            self.widths[slots] = self.widths[slots].masked_fill(admits, seen)
        return loss

    @torch.no_grad()
    def end_task(self) -> None:
        if self.settings.selection == "reservoir":
            return
        renewed = renewed_exemplars(self, "random")
        kept = upload(np.flatnonzero(np.isin(self.exemplars, renewed)), self.device)
        self.logits[: len(kept)], self.widths[: len(kept)] = self.logits[kept], self.widths[kept]
        new = F.linear(self.features_of(renewed[len(kept) :]), *self.network.seen_head())
        slots = slice(len(kept), len(renewed))
        self.logits[slots, : self.task.seen], self.widths[slots] = new, self.task.seen
        self.exemplars = renewed

    def _forward(self, batch: Batch, sizes: list[int]) -> tuple[Tensor, ...]:
        parts = list(batch.images.split(sizes))
        if self.settings.augment_twice:
            parts[2] = self.data.source.crop_again(parts[2], batch.notes["crops"], self.settings.grey_border)
        if self.settings.joint_forward:
            return self.network(torch.cat(parts)).split(sizes)
        return tuple(map(self.network, parts))

    def _logit_error(self, logits: Tensor, slots: Tensor) -> Tensor:
        """The mean squared error, over the classes that each exemplar's stored logits cover."""
        errors = (logits - self.logits[slots, : self.task.seen]).square()
        if self.settings.pad_logits:
            return errors[:, : self.task.old or self.task.seen].mean()
        covered = torch.arange(self.task.seen, device=self.device) < self.widths[slots, None]
        return (errors * covered).sum() / covered.sum()
