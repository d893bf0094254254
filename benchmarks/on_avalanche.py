"""The same work on Avalanche 0.6.0: its ResNet-32, its strategies and its loaders, with logging switched off.

Images are decoded beforehand and held in memory, as torchvision's CIFAR holds them.
"""

import json
import multiprocessing
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from typing import Any

import numpy as np
import torch
from avalanche.benchmarks import nc_benchmark
from avalanche.core import SupervisedPlugin
from avalanche.models.resnet32 import resnet32
from avalanche.training import DER, LwF
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms
from workload import Workload

from tood_bench.data.decoding import ImageFormat
from tood_bench.devices import wait_for


class OwnProcess:
    """Times `Training` or `Passes` in a process of its own, which has none of our settings."""

    def __init__(self, work: type, device: str, settings: Mapping[str, Any]) -> None:
        self.request = (work, device, json.dumps(settings))
        self.process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))

    def __call__(self) -> float:
        seconds, self.images = self.process.submit(_run, *self.request).result()
        return seconds

    def close(self) -> None:
        self.process.shutdown()


def _run(*request: Any) -> tuple[float, int]:
    work = _prepared(*request)
    return work(), work.images


@cache
def _prepared(work: type, device: str, settings: str) -> Any:
    return work(Workload(device, json.loads(settings)))


class Pictures(Dataset):
    def __init__(self, pixels: np.ndarray, labels: Sequence[int], transform: Any = None) -> None:
        self.pixels, self.targets, self.transform = pixels, [int(label) for label in labels], transform

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, row: int) -> tuple[Any, int]:
        image = Image.fromarray(self.pixels[row])
        return self.transform(image) if self.transform else image, self.targets[row]


def preprocessing(format: ImageFormat, *, is_augmented: bool) -> transforms.Compose:
    augmentation = [transforms.RandomCrop(32, padding=4), transforms.RandomHorizontalFlip()] if is_augmented else []
    return transforms.Compose([*augmentation, transforms.ToTensor(), transforms.Normalize(format.mean, format.std)])


class Training(SupervisedPlugin):
    """An epoch of the second task. Only the epoch is timed, and not the choice of exemplars after it."""

    def __init__(self, workload: Workload) -> None:
        super().__init__()
        config, self.device = workload.config, workload.device
        listing, format, training = config.dataset.train, config.dataset.format, config.training
        pictures = Pictures(workload.pixels(listing, format), listing.labels)
        self.tasks = nc_benchmark(
            pictures,
            pictures,
            config.stream.tasks,
            task_labels=False,
            shuffle=False,
            train_transform=preprocessing(format, is_augmented=True),
            eval_transform=preprocessing(format, is_augmented=False),
        ).train_stream
        model, settings = resnet32(), config.learner.settings
        common = {
            "model": model,
            "optimizer": torch.optim.SGD(model.parameters(), training.lr, 0.9, weight_decay=training.weight_decay),
            "criterion": torch.nn.CrossEntropyLoss(),
            "train_mb_size": training.batch_size,
            "device": self.device,
            "plugins": [self],
            "evaluator": None,
        }
        if config.learner.method.name == "der":  # Its one replay batch stands for our two.
            self.strategy = DER(mem_size=settings.memory, batch_size_mem=2 * training.batch_size, **common)
        else:
            self.strategy = LwF(alpha=settings.alpha, temperature=settings.temperature, **common)
        self.clip_norm = training.clip_norm
        self.strategy.train(self.tasks[0])

    def __call__(self) -> float:
        self.strategy.train(self.tasks[1])
        return self.seconds

    def before_training_epoch(self, strategy: Any, **_: Any) -> None:
        self.start, self.images = time.perf_counter(), 0

    def after_backward(self, strategy: Any, **_: Any) -> None:
        torch.nn.utils.clip_grad_norm_(strategy.model.parameters(), self.clip_norm)
        self.images += len(strategy.mb_x)

    def after_training_epoch(self, strategy: Any, **_: Any) -> None:
        wait_for(self.device)
        self.seconds = time.perf_counter() - self.start


class Passes:
    """One pass over the test and OOD images for each calibrator. It computes energies and no metric."""

    def __init__(self, workload: Workload) -> None:
        evaluation, self.device = workload.config.evaluations[0], workload.device
        format, listings = evaluation.dataset.format, [evaluation.test, *(each for _, each in evaluation.dataset.ood)]
        transform = preprocessing(format, is_augmented=False)
        sets = [Pictures(workload.pixels(listing, format), listing.labels, transform) for listing in listings]
        self.loaders, self.images = [DataLoader(each, batch_size=128) for each in sets], sum(map(len, sets))
        self.model, self.passes = resnet32().to(self.device).eval(), len(evaluation.calibrators)

    @torch.no_grad()
    def __call__(self) -> float:
        start = time.perf_counter()
        for loader in self.loaders * self.passes:
            for images, _ in loader:
                self.model(images.to(self.device)).logsumexp(1).cpu()
        return time.perf_counter() - start
