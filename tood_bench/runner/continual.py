"""One continual run: train each task, forward once, score every calibrator, and post the records."""

import time
from collections.abc import Iterator
from contextlib import closing

import torch

from tood_bench.calibrators import CALIBRATORS
from tood_bench.errors import UserError
from tood_bench.files import write_atomically
from tood_bench.learners.catalog import LEARNERS
from tood_bench.networks.catalog import BACKBONES
from tood_bench.records import EvaluationStep, Failure, Record, ScoreStep
from tood_bench.runner.assignments import Assignment, Event, Listener, steps_of
from tood_bench.runner.evaluation import Evaluator
from tood_bench.runner.failures import explain
from tood_bench.runner.features import Features
from tood_bench.runner.images import Library, training_images
from tood_bench.runner.training import Checkpoint, Trainer
from tood_bench.scoring.diagnostics import describe_checkpoint, representation_change
from tood_bench.scoring.scores import score_checkpoint
from tood_bench.store.database import REPLACED
from tood_bench.store.inbox import Inbox
from tood_bench.store.writing import first_difference
from tood_bench.suite.jobs import EvaluationRecipe, Recipe


def run_continual(assignment: Assignment, device: torch.device, listen: Listener) -> None:
    recipe: Recipe = assignment.job.recipe
    _check_unedited(recipe)
    with closing(Library(assignment.stamps, device)) as library:
        trainer = Trainer(assignment, library.open(*training_images(recipe)), listen)
        scorer = _Scorer(assignment, Evaluator(trainer, library), listen)
        for task in range(recipe.stream.tasks):
            scorer.deliver(trainer.checkpoint(task))


class _Scorer:
    def __init__(self, assignment: Assignment, evaluator: Evaluator, listen: Listener) -> None:
        self.assignment, self.evaluator, self.listen = assignment, evaluator, listen
        self.run = assignment.job.run
        self.failed: set[str] = set()

    def deliver(self, checkpoint: Checkpoint) -> None:
        assignment, number, weights = self.assignment, checkpoint.number, checkpoint.progress.weights
        marker = assignment.folder.delivered
        if marker.exists() and marker.read_text().split()[: number + 2] == [assignment.token, *weights]:
            return
        # Stored rows count only if they came from these very weights.
        is_known = assignment.known is not None and assignment.known.weights[: number + 1] == weights
        if assignment.known and first_difference(assignment.known.weights, weights) == number:
            note = f"Checkpoint {number} has other weights than before. Results that had finished move to {REPLACED}/."
            self.listen(Event(note=note))
        pending = {
            owner for owner, step in (assignment.pending if is_known else steps_of(assignment.job)) if step == number
        }
        if not pending:
            return
        self.listen(Event(stage=f"task {number + 1}/{self.run.tasks}, scoring"))
        features = self.evaluator.features(checkpoint)
        records: list[Record] = [checkpoint.progress]
        for evaluation in assignment.job.recipe.evaluations:
            records += self._records(features, evaluation, pending - self.failed)
        Inbox(assignment.folder.results).post(records)
        write_atomically(marker, " ".join([assignment.token, *weights]).encode())
        self.listen(Event(has_posted=True))

    def _records(self, features: Features, evaluation: EvaluationRecipe, pending: set[str]) -> Iterator[Record]:
        calibrators = {key: choice.calibrator() for key, choice in evaluation.calibrators.items() if key in pending}
        if not calibrators and evaluation.id not in pending:
            return
        number, clock = features.checkpoint.number, time.monotonic()
        is_last = number == self.run.tasks - 1
        with_model = any("model" in calibrator.needs for calibrator in calibrators.values())
        outputs = self.evaluator.outputs(features, evaluation, with_model=with_model)
        if evaluation.id in pending:
            facts = describe_checkpoint(outputs, is_last=is_last)
            if is_last:
                facts["cka"] = representation_change(self.evaluator.first_test_features(evaluation), outputs)
            yield EvaluationStep(evaluation.id, number, facts, time.monotonic() - clock)
        for score_id, calibrator in calibrators.items():
            try:
                yield ScoreStep(score_id, number, *score_checkpoint(calibrator, outputs, is_last=is_last))
            except Exception as error:  # One calibrator's fault must not cost the others their results.
                self.failed.add(score_id)
                yield Failure(
                    self.run.id, f"At checkpoint {number}: {explain(error, self.assignment.folder)}", score_id
                )


def _check_unedited(recipe: Recipe) -> None:
    """A job can wait in a queue for days. Results of edited code must not be stored under the old version."""
    calibrators = [(CALIBRATORS, choice) for choice in recipe.evaluations[0].calibrators.values()]
    for registry, choice in [(LEARNERS, recipe.learner), (BACKBONES, recipe.backbone), *calibrators]:
        if registry.find(choice.method.name).version != choice.method.version:
            raise UserError(f'"{choice.method.name}" was edited after this run was planned. Run the suite again.')
