"""The Winograd kernels against torch's own, in float32: five steps of DER on CIFAR-10's second task."""

import os
from functools import partial

from timing import interleaved, rate, ratio, timed
from workload import Workload, read_arguments

from tood_bench.learners.loop import TaskTraining


def epoch(training: TaskTraining, switch: str) -> int:
    os.environ["TOOD_BENCH_WINOGRAD"] = switch
    return sum(training.epoch(0))


if __name__ == "__main__":
    workload = Workload(read_arguments(__doc__), ["learners=[der]", "datasets.train_per_class=80"])
    training = workload.second_task("float32")
    images = epoch(training, "1")
    seconds = interleaved({"torch": timed(partial(epoch, training, "0")), "ours": timed(partial(epoch, training, "1"))})
    print(f"torch: {rate(images, seconds['torch'])}")
    print(f"Winograd: {rate(images, seconds['ours'])}, {ratio(seconds['torch'], seconds['ours'])} times as fast")
