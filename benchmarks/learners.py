"""Every built-in learner with its defaults: a whole second task of one epoch, its end included."""

from collections.abc import Iterator

from inputs import image_sets
from timing import Bench, Row, duration, timed
from workload import Workload

from tood_bench.devices import wait_for
from tood_bench.errors import UserError
from tood_bench.learners.catalog import LEARNERS
from tood_bench.learners.loop import TaskTraining

SMALL_VIT = {"name": "timm:test_vit", "pretrained": False}
"""For the learners that need a transformer."""


def rows(bench: Bench) -> Iterator[Row]:
    sizes = bench.sizes(8, 20, 100)
    for name in ["wa"] if bench.is_smoke else LEARNERS.builtins:
        try:
            yield _row(bench, name, sizes, "resnet32")
        except UserError:
            yield _row(bench, name, sizes, SMALL_VIT)


def _row(bench: Bench, name: str, sizes: list[int], backbone: object) -> Row:
    seconds = []
    for images in sizes:
        settings = {
            "datasets": [image_sets(bench.scratch, images, 2, 2)],
            "learners": [{"name": name}],
            "backbone": backbone,
        }
        workload = Workload(bench.device, settings | {"training.epochs": 1, "training.batch_size": 32})
        training = workload.second_task(workload.precisions[-1])
        seconds.append(timed(lambda: _task(training))())  # noqa: B023 - it is called at once
    size = f"{' / '.join(str(2 * each) for each in sizes)} new images{'' if backbone == 'resnet32' else ', a tiny ViT'}"
    return Row(f"A task of `{name}`", "The loop", size, duration(*seconds))


def _task(training: TaskTraining) -> None:
    for epoch in range(len(training.epochs)):
        sum(training.epoch(epoch))
    training.finish()
    wait_for(training.learner.device)
