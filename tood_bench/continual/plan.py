"""Expands a continual suite into runs, and refuses the combinations that cannot work."""

import itertools
from collections.abc import Iterable, Sequence, Sized
from pathlib import Path
from typing import Any

import numpy as np

from tood_bench.continual import identity
from tood_bench.continual.calibration import CalibrationSettings
from tood_bench.continual.config import EvaluationConfig, RunConfig
from tood_bench.continual.suite import ContinualSuite, read_continual
from tood_bench.data.dataset import Dataset, open_dataset
from tood_bench.data.stream import Stream
from tood_bench.errors import Problems, UserError, located
from tood_bench.learners.settings import TaskSize
from tood_bench.outputs import Integers, check_memory_size
from tood_bench.records import Evaluation, Score
from tood_bench.runs.planned import PlannedRun, check_plan_size
from tood_bench.suite.overrides import Override


def plan_suite(
    document: dict[str, Any], overrides: Sequence[Override], data_root: Path, folder: Path
) -> tuple[list[PlannedRun], str]:
    suite = read_continual(document, overrides)
    axes: list[Sized] = [suite.datasets, suite.learners, suite.seeds, suite.calibrations, suite.calibrators]
    check_plan_size(*map(len, axes))
    problems, runs = Problems(), dict[str, PlannedRun]()
    needs_val = any(calibration.source == "held_out" for calibration in suite.calibrations)
    for choice in suite.datasets:
        with problems.noted():
            with located(choice.where):
                dataset = open_dataset(choice.name, choice.settings, data_root, folder, needs_val=needs_val)
                streams = {
                    seed: Stream.of(choice.settings, dataset.classes, dataset.tasks, seed) for seed in suite.seeds
                }
            # Seeds go outermost, so that a suite that is cut short has whole tables.
            for seed, (learner, training) in itertools.product(suite.seeds, suite.learners):
                with problems.noted():
                    config = RunConfig(
                        dataset, streams[seed], suite.backbone, learner, training, suite.precision, seed, []
                    )
                    planned = _planned_run(suite, config)
                    runs[planned.run.id] = _merged(runs[planned.run.id], planned) if planned.run.id in runs else planned
    problems.raise_any()
    datasets = dict.fromkeys(each.dataset for planned in runs.values() for each in planned.config.evaluations)
    return list(runs.values()), _missing_lists(datasets)


def memory_sizes(config: RunConfig, calibration: CalibrationSettings, checkpoint: int) -> Integers:
    """How many images of each seen class the calibration memory can have."""
    seen, dataset = config.stream.seen(checkpoint), config.dataset
    pool = dataset.val if calibration.source == "held_out" and dataset.val else dataset.train
    quota = calibration.quota(seen)
    if calibration.source == "replay":
        quota = min(quota, config.learner.settings.exemplars_of_class(seen))
    return np.minimum(np.bincount(config.stream.columns(pool.labels))[:seen], quota)


def _missing_lists(datasets: Iterable[Dataset]) -> str:
    lines = []
    for dataset in datasets:
        if lists := dataset.missing_lists:
            lines.append(f"{dataset.name}: {lists[0].parent} lacks {', '.join(path.name for path in lists)}.")
            lines.append(f"To get the data: {dataset.how_to_get}")
    advice = ["If you have it elsewhere, pass --data-root or set TOOD_BENCH_DATA."] if lines else []
    return "\n".join(dict.fromkeys([*lines, *advice]))


def _planned_run(suite: ContinualSuite, config: RunConfig) -> PlannedRun:
    dataset, learner = config.dataset, config.learner
    with located(learner.where):
        learner.settings.check(dataset.classes)
    run = identity.run_record(config)
    evaluations, scores = dict[str, Evaluation](), dict[str, Score]()
    for written in suite.calibrations:
        calibration = written.resolved(dataset.classes)
        _check_calibration(config, calibration)
        test = dataset.test_without_val if calibration.source == "held_out" else dataset.test
        evaluation = identity.evaluation_record(run, config, calibration, test)
        if evaluation.id not in evaluations:
            own = [identity.score_record(evaluation, calibrator) for calibrator in suite.calibrators]
            calibrators = {score.id: choice for score, choice in zip(own, suite.calibrators, strict=True)}
            config.evaluations.append(EvaluationConfig(evaluation.id, calibration, dataset, test, calibrators))
            evaluations[evaluation.id] = evaluation
            scores |= {score.id: score for score in own}
    methods = [each.method for each in (learner, config.backbone, *suite.calibrators)]
    return PlannedRun(run, list(evaluations.values()), list(scores.values()), _task_images(config), config, methods)


def _merged(first: PlannedRun, second: PlannedRun) -> PlannedRun:
    """Two dataset entries that differ only in what is tested share one training."""
    known = {evaluation.id for evaluation in first.evaluations}
    first.evaluations.extend(each for each in second.evaluations if each.id not in known)
    first.scores.extend(score for score in second.scores if score.evaluation_id not in known)
    first.config.evaluations.extend(each for each in second.config.evaluations if each.id not in known)
    return first


def _check_calibration(config: RunConfig, calibration: CalibrationSettings) -> None:
    learner, stream = config.learner, config.stream
    if calibration.source == "replay" and not learner.settings.exemplars_of_class(1):
        raise UserError(
            f'{learner.where}: "{learner.method.name}" keeps no exemplars, so calibration.source cannot be replay.'
        )
    with located(f"calibration.memory of {calibration.memory} from {calibration.source}, on {config.dataset.name}"):
        check_memory_size(memory_sizes(config, calibration, stream.tasks - 1), stream.task_of_class())


def _task_images(config: RunConfig) -> list[int]:
    stream, training = config.stream, config.training
    sizes = np.bincount(stream.task_of_class()[stream.columns(config.dataset.train.labels)]).tolist()
    tasks = (
        TaskSize(size, sum(sizes[:task]), stream.seen(task - 1), stream.seen(task), training.batch_size)
        for task, size in enumerate(sizes)
    )
    return [training.epochs * config.learner.settings.images_an_epoch(task) for task in tasks]
