"""The interface of every calibrator and detector."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal, Self

import numpy as np

from tood_bench import settings
from tood_bench.errors import UserError
from tood_bench.outputs import Floats, Memory, Responses

Need = Literal["features", "head", "model"]

_VALUES_AT_ONCE = 2**17
_FEWEST_ROWS_AT_ONCE = 512


class Calibrator(ABC):
    """Write `score`, and `fit` if there is anything to learn. Use one through `fitted` and by calling it."""

    Settings: ClassVar[type[settings.Settings]] = settings.Settings
    needs: ClassVar[frozenset[Need]] = frozenset()
    """What it takes besides logits."""

    def __init__(self, **given: Any) -> None:
        self.settings: Any = self.Settings.parse(given, "", type(self).__name__)

    def fit(self, memory: Memory) -> None:  # noqa: B027
        """Learn from a float64 copy of the memory. Raise `UserError` if it cannot serve."""

    @abstractmethod
    def score(self, responses: Responses) -> Floats:
        """One score for each row of a float64 batch. No row's score may depend on another row."""

    def fitted(self, memory: Memory) -> Self:
        """A new calibrator with these settings, fitted on the memory. No earlier fit can leak into it."""
        present = {"features": memory.responses.features, "head": memory.head, "model": memory.model}
        if missing := sorted(need for need in self.needs if present[need] is None):
            raise UserError(f"It needs the {' and the '.join(missing)}, which these outputs lack.")
        fresh = type(self)(**self.settings.model_dump())
        fresh.fit(memory.take(slice(None)))
        return fresh

    def __call__(self, responses: Responses) -> Floats:
        """The float64 scores of any number of images, computed in batches that fit the processor's cache."""
        if "features" in self.needs and responses.features is None:
            raise UserError("It needs the features, which these responses lack.")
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
