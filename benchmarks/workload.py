"""A run of the CIFAR-10 suite on generated images, opened so that its parts can be timed."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from tood_bench.continual.images import ImageSources, cache_entry, training_images
from tood_bench.continual.training import new_learner
from tood_bench.data.decoding import ImageFormat
from tood_bench.data.listing import Listing
from tood_bench.devices import wait_for
from tood_bench.learners.loop import TaskTraining
from tood_bench.runner.kinds import load_plan
from tood_bench.runs import hardware
from tood_bench.runs.pending import pending_runs


class Workload:
    def __init__(self, device: str, settings: Mapping[str, Any], results: Path = Path()) -> None:
        (self.pending,) = pending_runs(
            load_plan("cifar10", {"seeds": [1], **settings}, is_dry_run=False), results, None
        )
        self.config, self.device = self.pending.planned.config, hardware.choose_device(device)
        self.sources = ImageSources(self.device)
        self.source = self.sources.open(*training_images(self.config))

    @property
    def precisions(self) -> list[str]:
        """float32, and the default where that is another."""
        return list(dict.fromkeys(["float32", hardware.choose_precision("auto", self.device)]))

    def second_task(self, precision: str) -> TaskTraining:
        """With a teacher and exemplars from a first task of one step."""
        hardware.keep_freed_memory()
        learner = new_learner(self.config, self.source, precision)
        first = TaskTraining(learner, 0, self.config.seed)
        list(islice(first.epoch(0), 1) if first.epochs else ())
        first.finish()
        return TaskTraining(learner, 1, self.config.seed)

    def epoch(self, training: TaskTraining, precision: str) -> int:
        with hardware.computing(self.device, precision):
            images = sum(training.epoch(0))
        wait_for(self.device)
        return images

    def pixels(self, listing: Listing, format: ImageFormat) -> np.ndarray:
        entry = cache_entry(listing, format, is_tested=True)
        entry.fill(lambda _: None)
        return entry.read(slice(None))
