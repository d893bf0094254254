"""One regression run: train, predict once, score every calibrator, and post the records."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

import torch

from tood_bench.records import EvaluationStep, Progress, Record
from tood_bench.regression import loop, torchregress
from tood_bench.regression.base import Setup
from tood_bench.regression.plan import RegressionConfig
from tood_bench.regression.scoring import describe_predictions, detect
from tood_bench.regression.splits import Prediction, Splits
from tood_bench.runs.checkpoints import DamagedCheckpoint, read_checkpoint, save_checkpoint, state_digest
from tood_bench.runs.failures import explain
from tood_bench.runs.pending import SECONDS_BETWEEN_EVENTS, Event, Listener, PendingRun
from tood_bench.runs.progress import first_progress, now
from tood_bench.scoring.loop import Measured, ScoringLoop
from tood_bench.store.inbox import Inbox
from tood_bench.suite.methods import ConfiguredMethod


def run(pending: PendingRun, device: torch.device, listen: Listener) -> None:
    config: RegressionConfig = pending.planned.config
    splits = config.source.splits(pending.planned.run.seed)
    if (kept := _kept(pending, listen)) is None:
        with _one_thread():
            kept = _train(pending, splits, device, listen)
        save_checkpoint(pending.folder.checkpoint(0), kept)
    Inbox(pending.folder.results).post(_records(pending, splits, kept))
    listen(Event(has_posted=True))


def _kept(pending: PendingRun, listen: Listener) -> dict[str, Any] | None:
    try:
        return read_checkpoint(pending.folder.checkpoint(0), torch.device("cpu"))
    except DamagedCheckpoint as error:
        listen(Event(note=f"{error}, so it is trained again."))
    except FileNotFoundError:
        pass
    return None


def _train(pending: PendingRun, splits: Splits, device: torch.device, listen: Listener) -> dict[str, Any]:
    """The run's checkpoint: its predictions, which are all that a further calibrator needs."""
    config, run, rows = pending.planned.config, pending.planned.run, len(splits.train)
    setup = Setup(run.learner, config.learner.settings, config.training, splits.train.x.shape[1], run.seed, device)
    kind, progress = config.learner.method.load(), first_progress(pending, "float32", device)
    if config.source.follows_torchregress:
        kind = torchregress.imitating(kind)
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
    listen(Event(work=pending.images_to_train - rows * told, stage="scoring"))
    progress = replace(
        progress,
        trained_tasks=1,
        finished=now(),
        train_seconds=cost["train_s"],
        train_images=rows * steps,
        weights=[state_digest(predictions)],
    )
    return {"predictions": predictions, "cost": cost, "progress": asdict(progress)}


def _records(pending: PendingRun, splits: Splits, kept: dict[str, Any]) -> Iterator[Record]:
    planned, progress = pending.planned, Progress(**kept["progress"])
    predictions = {name: Prediction(**parts) for name, parts in kept["predictions"].items()}
    owners = pending.owners(progress.weights)
    facts = describe_predictions(splits, predictions)
    facts["metrics"] |= kept["cost"]
    yield from pending.heading(progress)
    if planned.evaluations[0].id in owners:
        yield EvaluationStep(planned.evaluations[0].id, 0, facts, kept["cost"]["eval_s"])

    def measure(choice: ConfiguredMethod) -> Measured:
        found = detect(choice.method.load()(choice.settings, splits.train.x), splits, predictions)
        # The method's own values go under one calibrator alone, so that an export holds each of them once.
        return {}, {"metrics": (facts["metrics"] if choice.method.name == "uncertainty" else {}) | found}

    detectors = {score_id: choice for score_id, choice in planned.config.calibrators.items() if score_id in owners}
    yield from ScoringLoop(planned.run, lambda error, _: explain(error, pending.folder)).measure(0, detectors, measure)


@contextmanager
def _one_thread() -> Iterator[None]:
    """Small products gain nothing from more, and the number of threads, which `--jobs` sets, would move the sums."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
