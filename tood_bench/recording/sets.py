"""The images that a built-in run of one seed is tested and calibrated on."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import torch

from tood_bench.continual.check import find_images
from tood_bench.continual.config import EvaluationConfig, RunConfig
from tood_bench.continual.images import ImageSources, memory_images
from tood_bench.continual.memory import augmentation_seed, shuffled_rows, within_quota
from tood_bench.data.listing import Listing
from tood_bench.data.sources import ImageRows
from tood_bench.outputs import Integers
from tood_bench.runs.planned import PlannedRun


class SuiteSets:
    def __init__(self, planned: PlannedRun, evaluation: EvaluationConfig) -> None:
        self.planned, self.evaluation = planned, evaluation
        self.config: RunConfig = planned.config
        self.memory_listing, self._memory_format = memory_images(self.config, evaluation)

    def __getstate__(self) -> dict[str, Any]:
        # Avalanche's checkpoints pickle every plugin, and should not hold the decoded images.
        return {name: value for name, value in vars(self).items() if name != "_sources"}

    def tested(self, listing: Listing, rows: Integers) -> ImageRows:
        return ImageRows(self._sources.open(listing, self.evaluation.dataset.format, is_tested=True), rows)

    def memory_rows(self, task: int) -> Integers:
        """Of `memory_listing`, for a memory that is drawn at random."""
        stream = self.config.stream
        columns, seen = stream.columns(self.memory_listing.labels), stream.seen(task)
        return within_quota(shuffled_rows(self.config, columns, task), columns, self.evaluation.calibration.quota(seen))

    def memory(self, task: int) -> ImageRows:
        seed = augmentation_seed(self.config, self.evaluation.calibration, task)
        return ImageRows(self._sources.open(self.memory_listing, self._memory_format), self.memory_rows(task), seed)

    def check_present(self) -> None:
        find_images([replace(self.config, evaluations=[self.evaluation])])

    @cached_property
    def _sources(self) -> ImageSources:
        return ImageSources(torch.device("cpu"))
