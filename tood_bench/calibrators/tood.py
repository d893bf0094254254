"""Energy, and TOOD's calibrations of each task's energy (ElAraby, Nashed and Paull, CoLLAs 2026)."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
from pydantic import Field

from tood_bench.calibrators.base import Calibrator
from tood_bench.calibrators.numerics import logsumexp
from tood_bench.calibrators.premises import require_raw_logits
from tood_bench.errors import UserError
from tood_bench.outputs import Floats, Integers, Memory, Responses
from tood_bench.settings import Settings

MAD_TO_SD = 1.4826
PAPER_MARGIN = 0.5
SMALLEST_SPREAD = 1e-6


class Energy(Calibrator):
    """Liu et al. 2020: the logsumexp of all seen logits."""

    def check_premise(self, remembered: Responses) -> None:
        require_raw_logits(remembered)

    def score(self, responses: Responses) -> Floats:
        return logsumexp(responses.logits)


class TaskSettings(Settings):
    margin: float = Field(PAPER_MARGIN, ge=0)
    """The weight of the lead of the best task over the second best. 0 gives the plain maximum."""
    split: int = Field(1, ge=1)
    """Split each task's classes into this many channels, each calibrated by itself."""


class TaskCalibrator(Calibrator):
    """Maps each task's energy onto the newest task's scale, then takes the largest, plus a margin."""

    Settings = TaskSettings
    settings: TaskSettings

    @abstractmethod
    def centre_and_spread(self, energies: Floats) -> tuple[float, float]:
        """Statistics of one task's own images on its own channel."""

    def reference(self) -> tuple[float, float]:
        return self.centres[-1], self.spreads[-1]

    def check_premise(self, remembered: Responses) -> None:
        require_raw_logits(remembered)

    def fit(self, memory: Memory) -> None:
        channel_of_class = _channels(memory.task_of_class, self.settings.split)
        self.columns = [np.flatnonzero(channel_of_class == channel) for channel in range(channel_of_class.max() + 1)]
        statistics = []
        for columns in self.columns:
            own = memory.responses.logits[np.isin(memory.labels, columns)][:, columns]
            require_images_of_task(len(own), memory.task_of_class[columns[0]])
            statistics.append(self.centre_and_spread(logsumexp(own)))
        self.centres, spreads = np.array(statistics).T
        self.spreads = np.maximum(spreads, SMALLEST_SPREAD)

    def standardised(self, responses: Responses) -> Iterator[Floats]:
        """Each channel's energies, less its centre and over its spread."""
        by_class = np.ascontiguousarray(responses.logits.T)
        for columns, centre, spread in zip(self.columns, self.centres, self.spreads, strict=True):
            yield (logsumexp(by_class[columns].T) - centre) / spread

    def score(self, responses: Responses) -> Floats:
        centre, spread = self.reference()
        return best_with_margin((each * spread + centre for each in self.standardised(responses)), self.settings.margin)


class TaskMax(TaskCalibrator):
    """The control: the largest task energy and its margin, with no calibration."""

    def centre_and_spread(self, energies: Floats) -> tuple[float, float]:
        return 0.0, 1.0


class MeanShift(TaskCalibrator):
    """TOOD: shift each task's energy so that its mean is the newest task's."""

    def centre_and_spread(self, energies: Floats) -> tuple[float, float]:
        return float(energies.mean()), 1.0


class RobustAnchor(TaskCalibrator):
    """TOOD: give each task's energy the newest task's median and median absolute deviation."""

    def centre_and_spread(self, energies: Floats) -> tuple[float, float]:
        return median_and_mad(energies)


class ZNorm(TaskCalibrator):
    """A TOOD ablation: Robust Anchor with the mean and the population sd."""

    def centre_and_spread(self, energies: Floats) -> tuple[float, float]:
        return float(energies.mean()), float(energies.std())


class TaskTemperature(TaskCalibrator):
    """A TOOD ablation: each task's energy over its sd, not centred."""

    def centre_and_spread(self, energies: Floats) -> tuple[float, float]:
        return 0.0, float(energies.std())

    def reference(self) -> tuple[float, float]:
        return 0.0, 1.0


def require_images_of_task(count: int, task: int) -> None:
    if count < 2:
        raise UserError(f"The calibration memory has too few images of task {task} to calibrate it.")


def best_with_margin(channels: Iterator[Floats], margin: float) -> Floats:
    """The largest channel, plus a share of its lead over the second."""
    best, second = next(channels), None
    for channel in channels:
        lower = np.minimum(best, channel)
        best, second = np.maximum(best, channel), lower if second is None else np.maximum(second, lower)
    return best if second is None else best + margin * (best - second)


def median_and_mad(values: Floats) -> tuple[float, float]:
    median = float(np.median(values))
    return median, max(MAD_TO_SD * float(np.median(np.abs(values - median))), SMALLEST_SPREAD)


def _channels(task_of_class: Integers, split: int) -> Integers:
    channel_of_class = np.empty(len(task_of_class), dtype=np.int64)
    for position, task in enumerate(np.unique(task_of_class)):
        columns = np.flatnonzero(task_of_class == task)
        if len(columns) < split:
            raise UserError(f"Task {task} has {len(columns)} classes, too few to split into {split} channels.")
        for part, members in enumerate(np.array_split(columns, split)):
            channel_of_class[members] = position * split + part
    return channel_of_class
