"""The interface of every calibrator and detector."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal, Self

import numpy as np

from tood_bench import settings
from tood_bench.errors import UserError
from tood_bench.outputs import Floats, Head, Memory, Responses

Need = Literal["features", "head", "model", "training"]

_NAMES = {"training": "training images"}
_VALUES_AT_ONCE = 2**17
_FEWEST_ROWS_AT_ONCE = 512
_HEAD_TOLERANCE = 0.05  # Of the largest logit: wide enough for half precision.


class PremiseError(UserError):
    """The model's outputs lie outside what a calibrator assumes. Unlike a size, that is unknown before training."""


class Calibrator(ABC):
    """Write `score`, and `fit` if there is anything to learn. Use one through `fitted` and by calling it."""

    Settings: ClassVar[type[settings.Settings]] = settings.Settings
    needs: ClassVar[frozenset[Need]] = frozenset()
    """What it takes besides logits."""

    _fitted_on: Memory | None = None

    def __init__(self, **given: Any) -> None:
        self.settings: Any = self.Settings.parse(given, "", type(self).__name__)

    def check_premise(self, remembered: Responses) -> None:  # noqa: B027
        """Raise `PremiseError` if the memory's responses show that the scores would mislead."""

    def fit(self, memory: Memory) -> None:  # noqa: B027
        """Learn from a float64 copy of the memory. Raise `UserError` if it cannot serve."""

    @abstractmethod
    def score(self, responses: Responses) -> Floats:
        """One score for each row of a float64 batch. No row's score may depend on another row."""

    def fitted(self, memory: Memory) -> Self:
        """A new calibrator with these settings, fitted on the memory. No earlier fit can leak into it."""
        present = {
            "features": memory.responses.features,
            "head": memory.head,
            "model": memory.model,
            "training": memory.train_head,
        }
        if missing := sorted(_NAMES.get(need, need) for need in self.needs if present[need] is None):
            raise UserError(f"It needs the {' and the '.join(missing)}, which these outputs lack.")
        _check_memory(memory)
        fresh = type(self)(**self.settings.model_dump())
        fresh._fitted_on = memory
        copy = memory.take(slice(None))
        fresh.check_premise(copy.responses)
        fresh.fit(copy)
        return fresh

    def for_folds_of(self, memory: Memory) -> Self:
        """What to fit on parts of the memory, so that their scores are on the scale of a fit on all of it."""
        return self

    def fitted_on(self) -> Memory:
        if self._fitted_on is None:
            raise UserError("This calibrator is not fitted. Use the one that `.fitted(memory)` returns.")
        return self._fitted_on

    def __call__(self, responses: Responses) -> Floats:
        """The float64 scores of any number of images, computed in batches that fit the processor's cache."""
        has_nothing_to_fit = type(self).fit is Calibrator.fit and not self.needs
        if self._fitted_on is not None or not has_nothing_to_fit:
            known = self.fitted_on().responses
            _check_width("logits", known.logits, responses.logits)
            if "features" in self.needs:
                _check_width("features", features_of(known), features_of(responses))
        if not self.needs:
            responses = Responses(responses.logits)
        step = max(_FEWEST_ROWS_AT_ONCE, _VALUES_AT_ONCE // np.shape(responses.logits)[1])
        scores = np.empty(len(responses))
        for start in range(0, len(responses), step):
            batch = responses.take(slice(start, start + step))
            part = np.asarray(self.score(batch))
            if part.shape != (len(batch),):
                raise UserError(f"score() must give one number an image: for {len(batch)} it gave {part.shape}.")
            scores[start : start + step] = part
        return scores


class FeatureCalibrator(Calibrator):
    """A calibrator that scores an image by its features alone."""

    needs: ClassVar[frozenset[Need]] = frozenset({"features"})

    @abstractmethod
    def score_features(self, features: Floats) -> Floats: ...

    def score(self, responses: Responses) -> Floats:
        return self.score_features(features_of(responses))


def features_of(responses: Responses) -> Floats:
    if responses.features is None:
        raise UserError("It needs the features, which these responses lack.")
    return responses.features


def head_of(memory: Memory) -> Head:
    if memory.head is None:
        raise UserError("It needs the head, which these outputs lack.")
    logits = memory.responses.logits
    error = float(np.abs(memory.head(features_of(memory.responses)) - logits).max())
    if error > _HEAD_TOLERANCE * max(1.0, float(np.abs(logits).max())):
        raise PremiseError(f"It needs the linear head that gives the logits, but this head is off by {error:.3g}.")
    return memory.head


def _check_memory(memory: Memory) -> None:
    labels, classes = np.asarray(memory.labels), len(memory.task_of_class)
    if np.shape(memory.responses.logits) != (len(labels), classes):
        raise UserError(
            f"The memory has {len(labels)} labels and the tasks of {classes} classes, "
            f"but its logits have the shape {np.shape(memory.responses.logits)}."
        )
    if labels.dtype.kind not in "iu" or not np.isin(labels, np.arange(classes)).all():
        raise UserError(f"The memory's labels must be logit columns: integers from 0 to {classes - 1}.")


def _check_width(name: str, known: Floats, given: Floats) -> None:
    if np.shape(given)[1:] != np.shape(known)[1:]:
        raise UserError(f"It was fitted on {np.shape(known)[1]} {name} an image, but was given {np.shape(given)}.")
