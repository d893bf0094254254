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
from tood_bench.records import Record
from tood_bench.runs.failures import explain
from tood_bench.runs.pending import Event, Listener, PendingRun
from tood_bench.scoring.loop import ScoringLoop
from tood_bench.store.database import REPLACED
from tood_bench.store.inbox import Inbox
from tood_bench.store.writing import first_difference


def run(pending: PendingRun, device: torch.device, listen: Listener) -> None:
    config: RunConfig = pending.planned.config
    with closing(ImageSources(pending.stamps, device)) as sources:
        trainer = Trainer(pending, sources.open(*training_images(config)), listen)
        scorer = _Scorer(pending, Evaluator(trainer, sources), listen)
        for task in range(config.stream.tasks):
            scorer.deliver(trainer.checkpoint(task))


class _Scorer:
    def __init__(self, pending: PendingRun, evaluator: Evaluator, listen: Listener) -> None:
        self.pending, self.evaluator, self.listen = pending, evaluator, listen
        self.run = pending.planned.run
        self.loop = ScoringLoop(self.run, lambda error, at: f"At checkpoint {at}: {explain(error, pending.folder)}")

    def deliver(self, checkpoint: Checkpoint) -> None:
        pending, number, weights = self.pending, checkpoint.number, checkpoint.progress.weights
        marker = pending.folder.delivered
        if marker.exists() and marker.read_text().split()[: number + 2] == [pending.token, *weights]:
            return
        if pending.known and first_difference(pending.known.weights, weights) == number:
            note = f"Checkpoint {number} has other weights than before. Results that had finished move to {REPLACED}/."
            self.listen(Event(note=note))
        owners = pending.owners(weights)
        if not owners:
            return
        self.listen(Event(stage=f"task {number + 1}/{self.run.tasks}, scoring"))
        features = self.evaluator.features(checkpoint)
        records: list[Record] = [checkpoint.progress]
        for evaluation in pending.planned.config.evaluations:
            records += self._records(features, evaluation, owners - self.loop.failed)
        Inbox(pending.folder.results).post(records)
        write_atomically(marker, " ".join([pending.token, *weights]).encode())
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
            yield replace(step, seconds=time.monotonic() - clock)
        yield from self.loop.score(number, outputs, calibrators)
