"""A run of the CIFAR-10 suite, opened so that its parts can be timed."""

import argparse
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from tood_bench.calibrators.catalog import PAPER_CALIBRATORS
from tood_bench.continual.check import find_images
from tood_bench.continual.images import ImageSources, cache_entry, training_images
from tood_bench.continual.training import new_learner
from tood_bench.data.decoding import ImageFormat
from tood_bench.data.listing import Listing
from tood_bench.learners.loop import TaskTraining
from tood_bench.runner.kinds import load_plan
from tood_bench.runs import hardware
from tood_bench.runs.pending import pending_runs


def read_arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data-root", type=Path, default=Path("data"))
    parser.add_argument("--device", type=hardware.choose_device, default="auto")
    arguments = parser.parse_args()
    hardware.keep_freed_memory()
    print(f"{hardware.describe_device(arguments.device)}, torch {torch.__version__}")
    return arguments


def wait_for(device: torch.device) -> None:
    if device.type != "cpu":
        torch.accelerator.synchronize(device)


class Workload:
    def __init__(self, arguments: argparse.Namespace, settings: Sequence[str], results: Path = Path()) -> None:
        settings = ["seeds=[1]", "datasets.far=[mnist, texture]", f"calibrators={list(PAPER_CALIBRATORS)}", *settings]
        (self.pending,) = pending_runs(load_plan("cifar10", settings, arguments.data_root), results, None)
        find_images([self.pending])
        self.config, self.device = self.pending.planned.config, arguments.device
        self.sources = ImageSources(self.pending.stamps, self.device)
        self.source = self.sources.open(*training_images(self.config))

    def second_task(self, precision: str) -> TaskTraining:
        """With a teacher and exemplars from a short first task."""
        learner = new_learner(self.config, self.source, hardware.choose_precision(precision, self.device))
        first = TaskTraining(learner, 0, self.config.seed)
        list(islice(first.epoch(0), 3))
        first.finish()
        return TaskTraining(learner, 1, self.config.seed)

    def pixels(self, listing: Listing, format: ImageFormat) -> np.ndarray:
        entry = cache_entry(listing, format, self.pending.stamps[listing.fingerprint], is_tested=True)
        entry.fill(lambda _: None)
        return entry.read(slice(None))
