"""Expands a continual suite into runs, and refuses the combinations that cannot work."""

import itertools
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tood_bench.continual import identity
from tood_bench.continual.calibration import CalibrationSettings
from tood_bench.continual.config import EvaluationConfig, RunConfig
from tood_bench.continual.freshness import Surveyor, revised_fingerprints
from tood_bench.continual.suite import ContinualSuite, read_continual
from tood_bench.data.dataset import Dataset, open_dataset
from tood_bench.data.stream import Stream
from tood_bench.errors import Problems, UserError, located, some
from tood_bench.learners.pretrained_settings import ClosedFormSettings
from tood_bench.learners.settings import TaskSize
from tood_bench.outputs import Integers, check_memory_size
from tood_bench.records import Evaluation, Score
from tood_bench.runs.planned import PlannedRun, SharedPass, Surroundings, check_plan_size
from tood_bench.settings import digest
from tood_bench.suite.methods import labels_of
from tood_bench.suite.overrides import Override


def plan_suite(
    document: dict[str, Any], overrides: Sequence[Override], folder: Path, around: Surroundings
) -> tuple[list[PlannedRun], str]:
    suite = read_continual(document, overrides)
    axes: list[Sized] = [suite.datasets, suite.learners, suite.seeds, suite.calibrations, suite.calibrators]
    check_plan_size(*map(len, axes))
    problems, runs = Problems(), dict[str, PlannedRun]()
    surveyor = Surveyor(around)
    needs_val = any(calibration.source == "held_out" for calibration in suite.calibrations)
    for choice in suite.datasets:
        with problems.noted():
            with located(choice.where):
                dataset = open_dataset(
                    choice.name, choice.settings, around.data_root, folder, needs_val=needs_val, tunes=suite.tunes
                )
                dataset = surveyor.surveyed(dataset)
                streams = {
                    seed: Stream.of(dataset.settings, dataset.classes, dataset.tasks, seed) for seed in suite.seeds
                }
            # Seeds go outermost, so that a suite that is cut short has whole tables.
            for seed, (learner, training, backbone) in itertools.product(suite.seeds, suite.learners):
                with problems.noted():
                    config = RunConfig(dataset, streams[seed], backbone, learner, training, suite.precision, seed, [])
                    planned = _planned_run(suite, config)
                    runs[planned.run.id] = _merged(runs[planned.run.id], planned) if planned.run.id in runs else planned
    problems.raise_any()
    _withdraw_retuned(runs, around)
    datasets = dict.fromkeys(each.dataset for planned in runs.values() for each in planned.config.evaluations)
    return list(runs.values()), _missing_lists(datasets)


def memory_sizes(config: RunConfig, calibration: CalibrationSettings, checkpoint: int) -> Integers:
    """How many images of each seen class the calibration memory can have."""
    seen, dataset = config.stream.seen(checkpoint), config.dataset
    pool = dataset.val if calibration.source == "held_out" and dataset.val else dataset.train
    quota = calibration.quota(seen)
    if calibration.source == "replay":
        quota = min(quota, config.learner.settings.exemplars_of_class(seen))
    return np.minimum(pool.class_sizes[list(config.stream.order[:seen])], quota)


def _withdraw_retuned(runs: Mapping[str, PlannedRun], around: Surroundings) -> None:
    """A tuned score that differs from a planned one in its id alone was tuned on other validation images."""
    for entry in around.stored:
        if entry.score.settings.get("calibrator.tune") and (planned := runs.get(entry.run.id)):
            twins = [each for each in planned.scores if replace(each, id=entry.score.id) == entry.score]
            planned.withdraws.extend(entry.score.id for each in twins if each.id != entry.score.id)


def _missing_lists(datasets: Iterable[Dataset]) -> str:
    lines = []
    for dataset in datasets:
        if lists := dataset.missing_lists:
            lines.append(f"{dataset.name}: {lists[0].parent} lacks {', '.join(path.name for path in lists)}.")
            lines.append(f"To get the data: {dataset.how_to_get}")
    advice = ["If you have it elsewhere, pass --data-root or set TOOD_BENCH_DATA."] if lines else []
    return "\n".join(dict.fromkeys([*lines, *advice]))


def task_sizes(config: RunConfig) -> list[TaskSize]:
    stream, sizes = config.stream, config.dataset.train.class_sizes[list(config.stream.order)]
    bounds = itertools.pairwise(itertools.accumulate(stream.sizes, initial=0))
    return [TaskSize(sizes[:seen], old, config.training.batch_size) for old, seen in bounds]


def _planned_run(suite: ContinualSuite, config: RunConfig) -> PlannedRun:
    dataset, learner, tasks = config.dataset, config.learner, task_sizes(config)
    with located(learner.where):
        learner.settings.check(dataset.classes)
        _check_class_sizes(config)
    for _, listing in dataset.ood:
        with located(listing.name):
            dataset.conventions.ood_images(len(listing), 0, config.stream.tasks)
    is_amended = learner.settings.is_amended(tasks)
    run = identity.run_record(config, is_amended=is_amended)
    validation = [each for each in (dataset.val, dataset.val_ood) if each and suite.tunes]
    evaluations, scores, labels = dict[str, Evaluation](), dict[str, Score](), dict[str, dict[str, str]]()
    for written in suite.calibrations:
        calibration = written.resolved(dataset.classes)
        _check_calibration(config, calibration, tunes=suite.tunes)
        test = dataset.test_without_val if calibration.source == "held_out" or suite.tunes else dataset.test
        evaluation = identity.evaluation_record(run, config, calibration, test)
        if evaluation.id in evaluations:
            continue
        evaluations[evaluation.id], calibrators = evaluation, {}
        for calibrator in suite.calibrators:
            score = identity.score_record(evaluation, calibrator, validation)
            scores[score.id], calibrators[score.id] = score, calibrator
            labels[score.id] = labels_of(learner, calibrator)
        config.evaluations.append(EvaluationConfig(evaluation.id, calibration, dataset, test, calibrators))
    used = [dataset.train, *(each.test for each in config.evaluations), *(each for _, each in dataset.ood)]
    images = [
        config.training.of_task(at).epochs * learner.settings.images_an_epoch(task) for at, task in enumerate(tasks)
    ]
    return PlannedRun(
        run,
        list(evaluations.values()),
        list(scores.values()),
        images,
        config,
        [each.method for each in (learner, config.backbone, *suite.calibrators)],
        labels,
        revised_fingerprints(*used) + ([identity.run_record(config, is_amended=False).id] if is_amended else []),
        _shared_pass(config, run.id if any(images) else None),
    )


def _shared_pass(config: RunConfig, own_training: str | None) -> SharedPass | None:
    backbone, dataset = config.backbone, config.dataset
    if not (isinstance(config.learner.settings, ClosedFormSettings) and getattr(backbone.settings, "pretrained", None)):
        return None
    listings = [dataset.train, config.evaluations[0].test, *(each for _, each in dataset.ood)]
    key = digest([backbone.identity(), dataset.train.fingerprint, dataset.format.fitting, own_training])
    return SharedPass(key, sum(map(len, listings)))


def _check_class_sizes(config: RunConfig) -> None:
    dataset, fewest = config.dataset, config.learner.settings.fewest_images
    if small := [dataset.class_names[label] for label in np.flatnonzero(dataset.train.class_sizes < fewest)]:
        name = config.learner.method.name
        raise UserError(f'"{name}" needs {fewest} training images of each class, and {some(small)} has fewer.')


def _merged(first: PlannedRun, second: PlannedRun) -> PlannedRun:
    """Two dataset entries that differ only in what is tested share one training."""
    known = {evaluation.id for evaluation in first.evaluations}
    first.evaluations.extend(each for each in second.evaluations if each.id not in known)
    first.scores.extend(score for score in second.scores if score.evaluation_id not in known)
    first.labels.update(second.labels)
    first.withdraws.extend(second.withdraws)
    first.config.evaluations.extend(each for each in second.config.evaluations if each.id not in known)
    return first


def _check_calibration(config: RunConfig, calibration: CalibrationSettings, *, tunes: bool) -> None:
    learner, stream = config.learner, config.stream
    if tunes and calibration.source == "held_out":
        raise UserError(
            "A held_out memory and tuning both take the val images, so a score would be tuned on its memory."
        )
    if calibration.source == "replay" and not learner.settings.exemplars_of_class(1):
        raise UserError(
            f'{learner.where}: "{learner.method.name}" keeps no exemplars, so calibration.source cannot be replay.'
        )
    with located(f"calibration.memory of {calibration.memory} from {calibration.source}, on {config.dataset.name}"):
        check_memory_size(
            memory_sizes(config, calibration, stream.tasks - 1), stream.task_of_class(), config.class_names
        )
