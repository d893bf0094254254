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
        settings = [f"learners=[{learner}]", f"datasets.train_per_class={size}"]
        workload = Workload(arguments, settings)
        theirs = on_avalanche.OwnProcess(on_avalanche.Training, arguments, settings)
        ours = {precision: partial(epoch, workload.second_task(precision)) for precision in ("float32", "auto")}
        if learner == "lwf":  # The suite leaves the teacher in training mode, as Avalanche does. Our default does not.
            frozen = Workload(arguments, [*settings, "learners.teacher_in_train_mode=false"])
            ours["auto, frozen teacher"] = partial(epoch, frozen.second_task("auto"))
        seconds = interleaved({"avalanche": theirs, **{name: timed(work) for name, work in ours.items()}})
        assert theirs.images == ours["auto"](), "The two did not train on as many images."
        print(f"{learner}: Avalanche {rate(theirs.images, seconds['avalanche'])}")
        for name in ours:
            own = seconds[name]
            print(f"  {name}: {rate(theirs.images, own)}, {ratio(seconds['avalanche'], own)} times as fast")
