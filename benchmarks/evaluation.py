"""The last checkpoint with three calibrators, against one Avalanche-style pass for each."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import on_avalanche
from inputs import image_sets
from timing import Bench, Row, rate, ratio, timed
from workload import Workload

from tood_bench.continual.evaluation import Evaluator
from tood_bench.continual.features import Features
from tood_bench.continual.training import Checkpoint, Trainer
from tood_bench.runs.hardware import computing
from tood_bench.runs.progress import first_progress
from tood_bench.scoring.loop import ScoringLoop
from tood_bench.store import Store


class Evaluation:
    """The memory, every metric and the database count. The weights are barely trained, which changes no cost."""

    def __init__(self, workload: Workload, precision: str) -> None:
        config, self.pending = workload.config, workload.pending
        learner = workload.second_task(precision).learner
        learner.task = learner.data.task(config.stream.tasks - 1)
        learner.network.grow(learner.task.seen)
        progress = first_progress(self.pending, precision, workload.device)
        self.checkpoint = Checkpoint(learner, replace(progress, trained_tasks=config.stream.tasks, weights=[""]))
        self.evaluator = Evaluator(Trainer(self.pending, workload.source, lambda _: None), workload.sources)
        self.config, self.store = config.evaluations[0], Store(self.pending.folder.results)
        self.store.write(self.pending.planned.records("benchmark"))

    def __call__(self) -> None:
        number, loop = self.checkpoint.number, ScoringLoop(self.pending.planned.run, lambda error, _: str(error))
        with computing(self.checkpoint.learner.device, self.checkpoint.progress.precision):
            outputs = self.evaluator.outputs(
                Features(self.checkpoint, None, lambda _: None), self.config, with_model=False
            )
        steps = loop.score(number, outputs, {key: each.calibrator() for key, each in self.config.calibrators.items()})
        self.store.inbox.post([loop.describe(self.config.id, number, outputs, None), *steps])
        self.store.collect()
        assert not loop.failed


def rows(bench: Bench) -> Iterator[Row]:
    ((test, ood),) = bench.sizes((2, 2), (100, 2000))
    settings = {
        "datasets": [image_sets(bench.scratch, 8 if bench.is_smoke else 20, test, ood)],
        "learners": ["finetune"],
    }
    workload = Workload(bench.device, settings, bench.scratch / "evaluation")
    ours = {precision: timed(Evaluation(workload, precision)) for precision in workload.precisions}
    with closing(on_avalanche.OwnProcess(on_avalanche.Passes, bench.device, settings)) as theirs:
        seconds = bench.interleaved({"peer": theirs, **ours})
    assert theirs.images == 10 * test + ood, "The two did not evaluate as many images."
    peer = f"A pass for each, {rate(theirs.images, seconds['peer'])}"
    for precision in ours:
        own, size = seconds[precision], f"{theirs.images:,} images, {precision}"
        yield Row(
            "Evaluating three scores", "The runner", size, rate(theirs.images, own), peer, ratio(seconds["peer"], own)
        )
