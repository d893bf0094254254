"""The images that a built-in run of one seed is tested and calibrated on."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tood_bench.continual.check import find_images
from tood_bench.continual.config import EvaluationConfig, RunConfig
from tood_bench.continual.images import ImageSources, memory_images
from tood_bench.data.listing import Listing, rank_within_class
from tood_bench.data.sources import ImageRows
from tood_bench.outputs import Integers
from tood_bench.runs.folder import RunFolder
from tood_bench.runs.pending import PendingRun
from tood_bench.runs.planned import PlannedRun
from tood_bench.seeds import derived_seed, random_stream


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
        ranked = random_stream(self.config.seed, "calibration memory").permutation(len(columns))
        ranked = ranked[columns[ranked] < seen]
        return np.sort(ranked[rank_within_class(columns[ranked]) < self.evaluation.calibration.quota(seen)])

    def memory(self, task: int) -> ImageRows:
        is_augmented = self.evaluation.calibration.augment
        seed = derived_seed(self.config.seed, "memory augmentation", task) if is_augmented else None
        return ImageRows(self._sources.open(self.memory_listing, self._memory_format), self.memory_rows(task), seed)

    def check_present(self) -> dict[str, str]:
        """Refuses if an image is missing, and gives each set's place in the cache."""
        planned = replace(self.planned, config=replace(self.config, evaluations=[self.evaluation]))
        pending = PendingRun(planned, RunFolder(Path(), planned.run.id), set(), None)
        find_images([pending])
        return pending.stamps

    @cached_property
    def _sources(self) -> ImageSources:
        return ImageSources(self.check_present(), torch.device("cpu"))
