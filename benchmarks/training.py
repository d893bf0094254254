"""Training speed against Avalanche: an epoch of CIFAR-10's second task, with the same batches and steps."""

from functools import partial

import on_avalanche
from timing import interleaved, rate, ratio, timed
from workload import Workload, read_arguments

from tood_bench.learners.loop import TaskTraining

IMAGES_A_CLASS = {"der": 320, "lwf": 640}
"""Twenty steps of each."""


def epoch(training: TaskTraining) -> int:
    return sum(training.epoch(0))


if __name__ == "__main__":
    arguments = read_arguments(__doc__)
    for learner, size in IMAGES_A_CLASS.items():
        workload = Workload(arguments, [f"learners=[{learner}]", f"datasets.train_per_class={size}"])
        theirs = on_avalanche.Training(workload)
        ours = {precision: partial(epoch, workload.second_task(precision)) for precision in ("float32", "auto")}
        seconds = interleaved({"avalanche": theirs, **{precision: timed(work) for precision, work in ours.items()}})
        assert theirs.images == ours["auto"](), "The two did not train on as many images."
        print(f"{learner}: Avalanche {rate(theirs.images, seconds['avalanche'])}")
        for precision in ours:
            own = seconds[precision]
            print(f"  {precision}: {rate(theirs.images, own)}, {ratio(seconds['avalanche'], own)} times as fast")
