"""Chooses a calibrator's settings for a run. It is given validation outputs alone, and so cannot see a test image."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tood_bench.calibrators import Calibrator
from tood_bench.errors import UserError
from tood_bench.metrics import OodScores
from tood_bench.outputs import Outputs
from tood_bench.scoring.facts import Tuned
from tood_bench.scoring.scores import Scores


class Tuning:
    """The best average incremental AUROC wins, and the first of equals. One that refuses a checkpoint is out."""

    def __init__(self, candidates: Sequence[Calibrator], keys: Sequence[str]) -> None:
        """`keys` are the settings in which the candidates differ."""
        self.candidates, self.keys = candidates, keys
        self.aurocs: list[list[float]] = [[] for _ in candidates]
        self.faults: dict[int, Exception] = {}
        self.ood_set = ""

    def observe(self, validation: Outputs) -> None:
        """Of one checkpoint."""
        self.ood_set = validation.ood[0].name
        for number, candidate in enumerate(self.candidates):
            if number not in self.faults:
                try:
                    scores = Scores.of(candidate.fitted(validation.memory), validation)
                except Exception as error:
                    self.faults[number] = error
                    continue
                ood = OodScores(scores.ood[self.ood_set])
                self.aurocs[number].append(float(np.mean([ood.auroc(task) for task in scores.tasks])))

    def winner(self) -> tuple[int, Tuned]:
        """Raises a candidate's fault if that is no refusal, or if none is left."""
        for fault in self.faults.values():
            if not isinstance(fault, UserError) or len(self.faults) == len(self.candidates):
                raise fault
        means = [None if number in self.faults else float(np.mean(its)) for number, its in enumerate(self.aurocs)]
        best = max(range(len(means)), key=lambda number: -1 if means[number] is None else means[number] or 0)
        settings = [_picked(each.settings.model_dump(mode="json"), self.keys) for each in self.candidates]
        return best, {
            "chosen": settings[best],
            "candidates": list(zip(settings, means, strict=True)),
            "ood_set": self.ood_set,
        }


def _picked(settings: Mapping[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return {key: settings[key] for key in keys}
