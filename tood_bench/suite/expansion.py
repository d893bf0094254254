"""Expands a continual suite into jobs, and refuses the combinations that cannot work."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np

from tood_bench.data.dataset import open_dataset
from tood_bench.data.stream import Stream
from tood_bench.errors import UserError
from tood_bench.learners.settings import TaskSize
from tood_bench.outputs import Integers, check_memory_size
from tood_bench.records import Evaluation, Score
from tood_bench.suite import identity
from tood_bench.suite.calibration import CalibrationSettings
from tood_bench.suite.continual import ContinualSuite
from tood_bench.suite.entries import Problems, located
from tood_bench.suite.jobs import EvaluationRecipe, Job, Recipe

MOST_SCORES = 100_000


def expand(suite: ContinualSuite, data_root: Path, folder: Path) -> list[Job]:
    axes: list[list[Any]] = [suite.datasets, suite.learners, suite.seeds, suite.calibrations, suite.calibrators]
    if np.prod([float(len(axis)) for axis in axes]) > MOST_SCORES:
        raise UserError(f"It expands into more than {MOST_SCORES:,} results. Split it into several suites.")
    problems, jobs = Problems(), dict[str, Job]()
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
                    recipe = Recipe(
                        dataset, streams[seed], suite.backbone, learner, training, suite.precision, seed, []
                    )
                    job = _job(suite, recipe)
                    jobs[job.run.id] = _merged(jobs[job.run.id], job) if job.run.id in jobs else job
    problems.raise_any()
    return list(jobs.values())


def memory_sizes(recipe: Recipe, calibration: CalibrationSettings, checkpoint: int) -> Integers:
    """How many images of each seen class the calibration memory can have."""
    seen, dataset = recipe.stream.seen(checkpoint), recipe.dataset
    pool = dataset.val if calibration.source == "held_out" and dataset.val else dataset.train
    quota = calibration.quota(seen)
    if calibration.source == "replay":
        quota = min(quota, recipe.learner.settings.exemplars_of_class(seen))
    return np.minimum(np.bincount(recipe.stream.columns(pool.labels))[:seen], quota)


def _job(suite: ContinualSuite, recipe: Recipe) -> Job:
    dataset, learner = recipe.dataset, recipe.learner
    with located(learner.where):
        learner.settings.check(dataset.classes)
    run = identity.run_record(recipe)
    evaluations, scores = dict[str, Evaluation](), dict[str, Score]()
    for written in suite.calibrations:
        calibration = written.resolved(dataset.classes)
        _check_calibration(recipe, calibration)
        test = dataset.test_without_val if calibration.source == "held_out" else dataset.test
        evaluation = identity.evaluation_record(run, recipe, calibration, test)
        if evaluation.id not in evaluations:
            own = [identity.score_record(evaluation, calibrator) for calibrator in suite.calibrators]
            calibrators = {score.id: choice for score, choice in zip(own, suite.calibrators, strict=True)}
            recipe.evaluations.append(EvaluationRecipe(evaluation.id, calibration, dataset, test, calibrators))
            evaluations[evaluation.id] = evaluation
            scores |= {score.id: score for score in own}
    return Job(run, list(evaluations.values()), list(scores.values()), _task_images(recipe), recipe)


def _merged(first: Job, second: Job) -> Job:
    """Two dataset entries that differ only in what is tested share one training."""
    known = {evaluation.id for evaluation in first.evaluations}
    first.evaluations.extend(each for each in second.evaluations if each.id not in known)
    first.scores.extend(score for score in second.scores if score.evaluation_id not in known)
    first.recipe.evaluations.extend(each for each in second.recipe.evaluations if each.id not in known)
    return first


def _check_calibration(recipe: Recipe, calibration: CalibrationSettings) -> None:
    learner, stream = recipe.learner, recipe.stream
    if calibration.source == "replay" and not learner.settings.exemplars_of_class(1):
        raise UserError(
            f'{learner.where}: "{learner.method.name}" keeps no exemplars, so calibration.source cannot be replay.'
        )
    with located(f"calibration.memory of {calibration.memory} from {calibration.source}, on {recipe.dataset.name}"):
        check_memory_size(memory_sizes(recipe, calibration, stream.tasks - 1), stream.task_of_class())


def _task_images(recipe: Recipe) -> list[int]:
    stream, training = recipe.stream, recipe.training
    sizes = np.bincount(stream.task_of_class()[stream.columns(recipe.dataset.train.labels)]).tolist()
    tasks = (
        TaskSize(size, sum(sizes[:task]), stream.seen(task - 1), stream.seen(task), training.batch_size)
        for task, size in enumerate(sizes)
    )
    return [training.epochs * recipe.learner.settings.images_an_epoch(task) for task in tasks]
