"""Against Avalanche: an epoch of the second task with ResNet-32, on batches of the same sizes."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

import on_avalanche
import torch
from inputs import image_sets
from timing import Bench, Row, rate, ratio, timed
from workload import Workload


def rows(bench: Bench) -> Iterator[Row]:
    is_card = bench.device.startswith("cuda") or (bench.device == "auto" and torch.cuda.is_available())
    (images,) = bench.sizes(8, 3200 if is_card else 192)
    dataset = image_sets(bench.scratch, images, 2, 2)
    for learner in bench.sizes("der", "der", "lwf"):
        settings = {"datasets": [dataset], "learners": [learner]} | (
            {"training.batch_size": 4} if bench.is_smoke else {}
        )
        workload = Workload(bench.device, settings)
        ours = {each: partial(workload.epoch, workload.second_task(each), each) for each in workload.precisions}
        with closing(on_avalanche.OwnProcess(on_avalanche.Training, bench.device, settings)) as theirs:
            seconds = bench.interleaved({"peer": theirs, **{name: timed(work) for name, work in ours.items()}})
        assert theirs.images == ours["float32"](), "The two did not train on as many images."
        peer = f"Avalanche, {rate(theirs.images, seconds['peer'])}"
        for precision in ours:
            own, size = seconds[precision], f"{theirs.images:,} images, {precision}"
            yield Row(
                f"Training `{learner}`", "The loop", size, rate(theirs.images, own), peer, ratio(seconds["peer"], own)
            )
