"""One continual run: train each task, forward once, score every calibrator, and post the records."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import torch

from tood_bench.continual.config import EvaluationConfig, RunConfig
from tood_bench.continual.evaluation import Evaluator
from tood_bench.continual.features import Features
from tood_bench.continual.images import ImageSources, training_images
from tood_bench.continual.training import Checkpoint, Trainer
from tood_bench.files import write_atomically
from tood_bench.outputs import Outputs
from tood_bench.records import Record
from tood_bench.runs.failures import explain
from tood_bench.runs.pending import Event, Listener, PendingRun
from tood_bench.scoring.loop import ScoringLoop
from tood_bench.store.database import REPLACED
from tood_bench.store.inbox import Inbox
from tood_bench.store.writing import first_difference


def run(pending: PendingRun, device: torch.device, listen: Listener) -> None:
    config: RunConfig = pending.planned.config
    with closing(ImageSources(device)) as sources:
        trainer = Trainer(pending, sources.open(*training_images(config)), listen)
        scorer = _Scorer(pending, Evaluator(trainer, sources), listen)
        for task in range(config.stream.tasks):
            last = trainer.checkpoint(task)
            scorer.deliver(last)
        for evaluation in config.evaluations:
            scorer.deliver_tuned(evaluation, last)


class _Scorer:
    def __init__(self, pending: PendingRun, evaluator: Evaluator, listen: Listener) -> None:
        self.pending, self.evaluator, self.listen = pending, evaluator, listen
        self.run = pending.planned.run
        self.loop = ScoringLoop(self.run, lambda error, at: f"At checkpoint {at}: {explain(error, pending.folder)}")

    def deliver(self, checkpoint: Checkpoint) -> None:
        pending, number, weights = self.pending, checkpoint.number, checkpoint.progress.weights
        marker = pending.folder.delivered
        if marker.exists() and marker.read_text(errors="replace").split()[: number + 2] == [pending.token, *weights]:
            return
        records = pending.heading(checkpoint.progress) + ([checkpoint.training] if checkpoint.training else [])
        if pending.known and pending.has_finished and first_difference(pending.known.weights, weights) == number:
            note = f"Checkpoint {number} has other weights than before. Results that had finished move to {REPLACED}/."
            self.listen(Event(note=note))
        tuned = {score_id for each in pending.planned.config.evaluations for score_id in each.tuned}
        owners = pending.owners(weights) - tuned
        if not owners:
            return
        self.listen(Event(stage=f"task {number + 1}/{self.run.tasks}, scoring"))
        features = self.evaluator.features(checkpoint)
        for evaluation in pending.planned.config.evaluations:
            records += self._records(features, evaluation, owners - self.loop.failed)
        Inbox(pending.folder.results).post(records)
        write_atomically(marker, " ".join([pending.token, *weights]).encode())
        self.listen(Event(has_posted=True))

    def deliver_tuned(self, evaluation: EvaluationConfig, last: Checkpoint) -> None:
        """One choice serves all of a run's checkpoints, so these scores wait for the last."""
        weights, evaluator = last.progress.weights, self.evaluator
        owners = set().union(*(self.pending.owners(weights[: number + 1]) for number in range(len(weights))))
        if not (tunings := {key: each.tuning() for key, each in evaluation.tuned.items() if key in owners}):
            return
        with_model = any("model" in each.needs for tuning in tunings.values() for each in tuning.candidates)

        def outputs(stage: str, of: EvaluationConfig) -> Iterator[Outputs]:
            for number in range(self.run.tasks):
                self.listen(Event(stage=f"task {number + 1}/{self.run.tasks}, {stage}"))
                yield evaluator.outputs(
                    evaluator.features(evaluator.trainer.restore(number)), of, with_model=with_model
                )

        for validation in outputs("tuning", evaluation.validation):
            for tuning in tunings.values():
                tuning.observe(validation)
        records = self.pending.heading(last.progress)
        for number, tested in enumerate(outputs("scoring", evaluation)):
            records += self.loop.score_tuned(number, tested, tunings)
        Inbox(self.pending.folder.results).post(records)
        self.listen(Event(has_posted=True))

    def _records(self, features: Features, evaluation: EvaluationConfig, owners: set[str]) -> Iterator[Record]:
        calibrators = {key: choice.calibrator() for key, choice in evaluation.calibrators.items() if key in owners}
        if not calibrators and evaluation.id not in owners:
            return
        number, clock = features.checkpoint.number, time.monotonic()
        with_model = any("model" in calibrator.needs for calibrator in calibrators.values())
        outputs = self.evaluator.outputs(features, evaluation, with_model=with_model)
        if evaluation.id in owners:
            step = self.loop.describe(evaluation.id, number, outputs, self.evaluator.first_test_features(evaluation))
            if duplicates := self.pending.duplicates.get(evaluation.id):
                step.facts["duplicates"] = duplicates
            yield replace(step, seconds=time.monotonic() - clock)
        yield from self.loop.score(number, outputs, calibrators)
