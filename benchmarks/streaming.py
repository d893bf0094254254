"""The host's work for an ImageNet training image, against torchvision's transforms on the file."""

from collections.abc import Iterator

import numpy as np
import torch
from inputs import image_sets
from PIL import Image
from timing import Bench, Row, rate, ratio, timed
from torchvision import transforms
from workload import Workload

EPOCHS = 30
"""Of a task in the `imagenet` suite. The first decodes."""


def rows(bench: Bench) -> Iterator[Row]:
    (images,) = bench.sizes(3, 13)
    dataset = image_sets(bench.scratch, images, 1, 1, (500, 375)) | {"image_size": 224}
    threads, epochs = torch.get_num_threads(), 2 if bench.is_smoke else EPOCHS
    torch.set_num_threads(1)
    source = Workload("cpu", {"datasets": [dataset], "learners": ["finetune"]}).source
    batches = np.array_split(np.arange(len(source.files)), 2)
    jitter = transforms.ColorJitter(0.4, 0.4, 0.4, 0.1)
    recipe = transforms.Compose(
        [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip(), jitter, np.asarray]
    )

    def task() -> None:
        source.forget()
        for epoch in range(epochs):
            for _ in source.loaded(source.draws(batches, np.random.default_rng(epoch))):
                pass

    epoch = timed(lambda: [recipe(Image.open(file).convert("RGB")) for file in source.files])
    seconds = bench.interleaved({"ours": timed(task), "peer": lambda: epochs * epoch()})
    torch.set_num_threads(threads)
    count = epochs * len(source.files)
    peer = f"torchvision, {rate(count, seconds['peer'])}"
    size = f"500 × 375 JPEGs, {epochs} epochs, one core"
    yield Row(
        "ImageNet's host work",
        "The loop",
        size,
        rate(count, seconds["ours"]),
        peer,
        ratio(seconds["peer"], seconds["ours"]),
    )
