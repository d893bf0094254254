"""CIFAR-10's last checkpoint with three calibrators: against one Avalanche-style pass each, and by stage."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import on_avalanche
from timing import ROUNDS, interleaved, rate, ratio, timed
from workload import Workload, read_arguments

from tood_bench.continual.evaluation import Evaluator
from tood_bench.continual.features import Features
from tood_bench.continual.training import Checkpoint, Trainer
from tood_bench.records import EvaluationStep, ScoreStep
from tood_bench.runs.progress import first_progress
from tood_bench.scoring.diagnostics import describe_checkpoint
from tood_bench.scoring.scores import score_checkpoint
from tood_bench.store import Store


class Evaluation:
    """The weights are barely trained, which changes no cost."""

    def __init__(self, workload: Workload, precision: str) -> None:
        config, pending = workload.config, workload.pending
        learner = workload.second_task(precision).learner
        learner.task = learner.data.task(config.stream.tasks - 1)
        learner.network.grow(learner.task.seen)
        progress = first_progress(pending, precision, workload.device)
        self.checkpoint = Checkpoint(learner, replace(progress, trained_tasks=config.stream.tasks, weights=[""]))
        self.evaluator = Evaluator(Trainer(pending, workload.source, lambda _: None), workload.sources)
        self.config, self.store = config.evaluations[0], Store(pending.folder.results)
        self.store.write(pending.planned.records("benchmark"))

    def forward(self) -> None:
        features = Features(self.checkpoint, None, lambda _: None)
        self.outputs = self.evaluator.outputs(features, self.config, with_model=False)

    def score_and_store(self) -> None:
        number = self.checkpoint.number
        steps = [
            ScoreStep(score, number, *score_checkpoint(choice.calibrator(), self.outputs, is_last=True))
            for score, choice in self.config.calibrators.items()
        ]
        facts = describe_checkpoint(self.outputs, is_last=True)
        self.store.inbox.post([EvaluationStep(self.config.id, number, facts), *steps])
        self.store.collect()

    def __call__(self) -> float:
        start = time.perf_counter()
        self.forward()
        self.score_and_store()
        return time.perf_counter() - start


if __name__ == "__main__":
    arguments = read_arguments(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        sample = ["learners=[finetune]", "datasets.test_per_class=200", "datasets.ood_limit=1000"]
        workload = Workload(arguments, sample, Path(scratch))
        ours = {precision: Evaluation(workload, precision) for precision in ("float32", "auto")}
        theirs = on_avalanche.OwnProcess(on_avalanche.Passes, arguments, sample)
        seconds = interleaved({"avalanche": theirs, **ours})
        outputs = ours["auto"].outputs
        images = len(outputs.test) + sum(len(each.responses) for each in outputs.ood)
        assert theirs.images == images, "The two did not evaluate as many images."
        print(f"{images:,} images: Avalanche-style {rate(images, seconds['avalanche'])}")
        for precision in ours:
            own = seconds[precision]
            print(f"  {precision}: {rate(images, own)}, {ratio(seconds['avalanche'], own)} times as fast")

        whole = Evaluation(Workload(arguments, ["learners=[finetune]"], Path(scratch)), "auto")
        whole.forward()
        seconds = interleaved({"forward": timed(whole.forward), "score": timed(whole.score_and_store)}, warm_up=False)
        forward, score = (sorted(seconds[stage])[ROUNDS // 2] for stage in ("forward", "score"))
        images = len(whole.outputs.test) + sum(len(each.responses) for each in whole.outputs.ood)
        share = ratio([100 * each for each in seconds["score"]], seconds["forward"])
        print(f"{images:,} images: forward {forward:.1f} s, scoring and storing {score:.2f} s, or {share} %")
