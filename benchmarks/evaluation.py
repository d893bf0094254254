"""CIFAR-10's last checkpoint with three calibrators: against one Avalanche-style pass each, and by stage."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import on_avalanche
from timing import ROUNDS, interleaved, rate, ratio, timed
from workload import Workload, read_arguments

from tood_bench.records import EvaluationStep, ScoreStep
from tood_bench.runner.evaluation import Evaluator
from tood_bench.runner.features import Features
from tood_bench.runner.training import Checkpoint, Trainer, first_progress
from tood_bench.scoring.diagnostics import describe_checkpoint
from tood_bench.scoring.scores import score_checkpoint
from tood_bench.store import Store


class Evaluation:
    """The weights are barely trained, which changes no cost."""

    def __init__(self, workload: Workload, precision: str) -> None:
        recipe, assignment = workload.recipe, workload.assignment
        learner = workload.second_task(precision).learner
        learner.task = learner.data.task(recipe.stream.tasks - 1)
        learner.network.grow(learner.task.seen)
        progress = first_progress(assignment, precision, workload.device)
        self.checkpoint = Checkpoint(learner, replace(progress, trained_tasks=recipe.stream.tasks, weights=[""]))
        self.evaluator = Evaluator(Trainer(assignment, workload.source, lambda _: None), workload.library)
        self.recipe, self.store = recipe.evaluations[0], Store(assignment.folder.results)
        self.store.write(assignment.job.records("benchmark"))

    def forward(self) -> None:
        features = Features(self.checkpoint, None, lambda _: None)
        self.outputs = self.evaluator.outputs(features, self.recipe, with_model=False)

    def score_and_store(self) -> None:
        number = self.checkpoint.number
        steps = [
            ScoreStep(score, number, *score_checkpoint(choice.calibrator(), self.outputs, is_last=True))
            for score, choice in self.recipe.calibrators.items()
        ]
        facts = describe_checkpoint(self.outputs, is_last=True)
        self.store.inbox.post([EvaluationStep(self.recipe.id, number, facts), *steps])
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
