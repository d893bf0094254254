"""Detectors that score with a copy of the head, trained after each task as in OpenCIL (Miao et al. 2024)."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from tood_bench import settings
from tood_bench.calibrators.base import FeatureCalibrator
from tood_bench.calibrators.confidence import MaxSoftmax
from tood_bench.calibrators.numerics import logsumexp
from tood_bench.outputs import Floats, HeadLesson, Labelled, Memory, Responses

if TYPE_CHECKING:
    from torch import Tensor

type Logits = Callable[[Tensor], Tensor]


class LessonSettings(settings.Settings):
    epochs: PositiveInt = 10
    batch_size: int = Field(128, ge=2)
    lr: PositiveFloat = 0.1
    """Of SGD with momentum 0.9. It decays along a cosine."""
    weight_decay: NonNegativeFloat = 5e-4


class TrainedHead(FeatureCalibrator):
    """The energy of the copy's logits."""

    needs = frozenset({"features", "head", "training"})

    @abstractmethod
    def loss(self, logits_of: Logits, new: Labelled, replayed: Labelled | None) -> Tensor: ...

    def fit(self, memory: Memory) -> None:
        assert memory.train_head is not None
        given = self.settings.model_dump(mode="json")
        self.key = settings.digest([type(self).__qualname__, given])
        training = {"schedule": "cosine", **{key: given[key] for key in LessonSettings.model_fields}}
        self.head = memory.train_head(HeadLesson(self.key, self.loss, training))

    def score_features(self, features: Floats) -> Floats:
        return logsumexp(self.head(features))


class BidirectionalEnergy(TrainedHead):
    """Miao et al. 2024 (BER): raise the energy of new images and exemplars, and lower that of mixed new images."""

    class Settings(LessonSettings):
        strength: NonNegativeFloat = 0.1
        """The weight of the energy terms."""
        id_energy: float = 27.0
        """What real images should reach."""
        ood_energy: float = 5.0
        """What mixed images should stay below."""
        blend: float = Field(0.002, ge=0, le=1)
        """The share of a new image in each exemplar."""

    def loss(self, logits_of: Logits, new: Labelled, replayed: Labelled | None) -> Tensor:
        import torch

        given, real = self.settings, [new]
        if replayed is not None:
            real.append(Labelled(replayed.images.lerp(new.images, given.blend), replayed.labels))
        mixed = new.images[torch.randperm(len(new.images))].lerp(new.images, float(torch.rand(())))
        loss = given.strength * (logits_of(mixed).logsumexp(1) - given.ood_energy).relu().square().mean()
        for images, labels in real:
            logits = logits_of(images)
            too_low = (given.id_energy - logits.logsumexp(1)).relu().square().mean()
            loss = loss + torch.nn.functional.cross_entropy(logits, labels) + given.strength * too_low
        return loss


class LogitNorm(TrainedHead):
    """Wei et al. 2022: cross-entropy on logits of a fixed length. The raw logits are scored."""

    class Settings(LessonSettings):
        temperature: PositiveFloat = 0.04
        score: Literal["energy", "msp"] = "energy"
        """OpenCIL takes the energy, and OpenOOD `msp`."""

    def loss(self, logits_of: Logits, new: Labelled, replayed: Labelled | None) -> Tensor:
        import torch

        losses = []
        for images, labels in [new] if replayed is None else [new, replayed]:
            logits = logits_of(images)
            length = self.settings.temperature * (logits.norm(dim=1, keepdim=True) + 1e-7)
            losses.append(torch.nn.functional.cross_entropy(logits / length, labels))
        return torch.stack(losses).sum()

    def score_features(self, features: Floats) -> Floats:
        if self.settings.score == "msp":
            return MaxSoftmax().score(Responses(self.head(features)))
        return super().score_features(features)
