"""One regression run: train, predict once, score every calibrator, and post the records."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

import torch

from tood_bench.errors import UserError
from tood_bench.records import EvaluationStep, Failure, Progress, Record, ScoreStep
from tood_bench.regression import loop
from tood_bench.regression.base import Setup
from tood_bench.regression.catalog import DETECTORS, REGRESSORS
from tood_bench.regression.scoring import describe_predictions, detect
from tood_bench.regression.splits import Prediction, Splits
from tood_bench.runner.assignments import Assignment, Event, Listener, steps_of
from tood_bench.runner.checkpoints import DamagedCheckpoint, read_checkpoint, save_checkpoint, state_digest
from tood_bench.runner.failures import explain
from tood_bench.runner.training import first_progress, now
from tood_bench.store.inbox import Inbox
from tood_bench.suite.regression_jobs import RegressionRecipe

SECONDS_BETWEEN_EVENTS = 0.5


def run_regression(assignment: Assignment, device: torch.device, listen: Listener) -> None:
    recipe: RegressionRecipe = assignment.job.recipe
    _check_unedited(recipe)
    splits = recipe.source.splits(assignment.job.run.seed)
    if (kept := _kept(assignment, listen)) is None:
        with _one_thread():
            kept = _train(assignment, splits, device, listen)
        save_checkpoint(assignment.folder.checkpoint(0), kept)
    Inbox(assignment.folder.results).post(_records(assignment, splits, kept))
    listen(Event(has_posted=True))


def _kept(assignment: Assignment, listen: Listener) -> dict[str, Any] | None:
    try:
        return read_checkpoint(assignment.folder.checkpoint(0), torch.device("cpu"))
    except DamagedCheckpoint as error:
        listen(Event(note=f"{error}, so it is trained again."))
    except FileNotFoundError:
        pass
    return None


def _train(assignment: Assignment, splits: Splits, device: torch.device, listen: Listener) -> dict[str, Any]:
    """The run's checkpoint: its predictions, which are all that a further calibrator needs."""
    recipe, run, rows = assignment.job.recipe, assignment.job.run, len(splits.train)
    features, is_original = splits.train.x.shape[1], recipe.source.is_original
    setup = Setup(run.learner, recipe.learner.settings, recipe.training, features, run.seed, is_original, device)
    kind, progress = recipe.learner.method.load(), first_progress(assignment, "float32", device)
    loop.warm_up(device)
    started = told_at = time.perf_counter()
    steps = told = 0

    def on_epoch() -> None:
        nonlocal steps, told, told_at
        steps += 1
        if steps == 1 or time.perf_counter() - told_at > SECONDS_BETWEEN_EVENTS:
            listen(Event(work=rows * (steps - told), stage=f"step {steps}"))
            told, told_at = steps, time.perf_counter()

    method, epochs = loop.train(kind, setup, splits.train, on_epoch)
    method.weights.cpu()  # Waits for a GPU to finish, so that the clock is right.
    trained = time.perf_counter()
    predictions = {name: vars(loop.predict(method, x)) for name, x in splits.inputs().items()}
    cost = {"epochs": epochs, "train_s": trained - started, "eval_s": time.perf_counter() - trained}
    listen(Event(work=assignment.images_to_train - rows * told, stage="scoring"))
    progress = replace(
        progress,
        trained_tasks=1,
        finished=now(),
        train_seconds=cost["train_s"],
        train_images=rows * steps,
        weights=[state_digest(predictions)],
    )
    return {"predictions": predictions, "cost": cost, "progress": asdict(progress)}


def _records(assignment: Assignment, splits: Splits, kept: dict[str, Any]) -> Iterator[Record]:
    job, progress = assignment.job, Progress(**kept["progress"])
    predictions = {name: Prediction(**parts) for name, parts in kept["predictions"].items()}
    # Stored rows count only if they came from these very predictions.
    is_known = assignment.known is not None and assignment.known.weights == progress.weights
    pending = {owner for owner, _ in (assignment.pending if is_known else steps_of(job))}
    facts = describe_predictions(splits, predictions)
    facts["metrics"] |= kept["cost"]
    yield progress
    if job.evaluations[0].id in pending:
        yield EvaluationStep(job.evaluations[0].id, 0, facts, kept["cost"]["eval_s"])
    for score_id, choice in job.recipe.calibrators.items():
        if score_id not in pending:
            continue
        try:
            found = detect(choice.method.load()(choice.settings, splits.train.x), splits, predictions)
        except Exception as error:  # One calibrator's fault must not cost the others their results.
            yield Failure(job.run.id, explain(error, assignment.folder), score_id)
        else:
            # The method's own values go under one calibrator alone, so that an export holds each of them once.
            own = facts["metrics"] if choice.method.name == "uncertainty" else {}
            yield ScoreStep(score_id, 0, {}, {"metrics": own | found})


@contextmanager
def _one_thread() -> Iterator[None]:
    """Small products gain nothing from more, and the number of threads, which `--jobs` sets, would move the sums."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _check_unedited(recipe: RegressionRecipe) -> None:
    """A job can wait in a queue for days. Results of edited code must not be stored under the old version."""
    for registry, choice in [
        (REGRESSORS, recipe.learner),
        *((DETECTORS, each) for each in recipe.calibrators.values()),
    ]:
        if registry.find(choice.method.name).version != choice.method.version:
            raise UserError(f'"{choice.method.name}" was edited after this run was planned. Run the suite again.')
