"""A run's last checkpoint, image by image."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tood_bench.calibrators import Calibrator, acceptance_threshold, cross_fitted_scores
from tood_bench.calibrators.tood import Energy
from tood_bench.continual.saved import tuned_on_folder
from tood_bench.errors import UserError
from tood_bench.outputs import Outputs
from tood_bench.recording.manifest import Manifest
from tood_bench.recording.placement import place_in_suite
from tood_bench.runner.opening import OpenedRun, names_of, open_run
from tood_bench.scoring.saved import read_step, step_files
from tood_bench.suite.overrides import Overrides

COLUMNS = ("path", "set", "group", "task", "label", "prediction")
UNCALIBRATED = "energy"


def image_scores(
    suite: str | Path,
    learner: str | None = None,
    seed: int | None = None,
    *,
    outputs: str | Path | None = None,
    **where: Any,
) -> pd.DataFrame:
    """A row for each test and OOD image, with a column for Energy and for each of the suite's calibrators.

    `attrs["thresholds"]` has each score's threshold. `where` is as for `tood_bench.runner.load_checkpoint`.
    `outputs` is a Recorder's folder, in place of a learner.
    """
    if (learner is None) == (outputs is None):
        raise UserError("Give a learner of the suite, or the outputs of a Recorder: one of the two.")
    return (
        _of_run(open_run(suite, learner, seed, **where))
        if learner
        else _of_recording(suite, Path(outputs or ""), **where)
    )


def _of_recording(
    suite: str | Path,
    folder: Path,
    checkpoint: int = -1,
    settings: Overrides = (),
    data_root: str | Path | None = None,
    **unused: Any,
) -> pd.DataFrame:
    files, manifest = step_files(folder), Manifest.read(folder)
    if manifest is None:
        raise UserError(f"{folder} was not written by a Recorder, so nothing says which images its rows are.")
    if not -len(files) <= checkpoint < len(files):
        raise UserError(f"There is no checkpoint {checkpoint}: {folder} has 0 to {len(files) - 1}.")
    manifest.check_steps(folder)
    sets = place_in_suite(manifest, manifest.learner, suite, settings, data_root)[2]
    evaluation, stream, number = sets.evaluation, sets.config.stream, checkpoint % len(files)
    methods = list(evaluation.calibrators.values())
    named = dict(zip(names_of(methods), methods, strict=True))
    tunings = tuned_on_folder(folder, {name: each for name, each in named.items() if each.candidates})
    calibrators = {
        name: tunings[name].candidates[tunings[name].winner()[0]] if name in tunings else each.calibrator()
        for name, each in named.items()
    }
    outputs = read_step(files[number], number)
    listings = {listing.name.lower(): listing for _, listing in evaluation.dataset.ood}
    tested, tasks = evaluation.test.files(), stream.task_of_class()[stream.columns(evaluation.test.labels)]
    rows = np.argsort(tasks, kind="stable")[: len(outputs.test)]
    paths = [[tested[row] for row in rows], *(listings[each.name].files() for each in outputs.ood)]
    # A step holds the learner's own predictions for the test images alone.
    is_by_head = np.array_equal(outputs.test_predictions, outputs.test.logits.argmax(axis=1))
    predictions = [each.responses.logits.argmax(axis=1) if is_by_head else None for each in outputs.ood]
    return _scored_images(outputs, paths, predictions, sets.config.class_names, calibrators)


def _of_run(opened: OpenedRun) -> pd.DataFrame:
    evaluation, calibrators, evaluator = opened.evaluation, opened.calibrators(), opened.evaluator
    with_model = any("model" in each.needs for each in calibrators.values())
    outputs = evaluator.outputs(opened.features, evaluation, with_model=with_model)
    files, rows = evaluation.test.files(), evaluator.test_rows(evaluation, opened.features.checkpoint.number)
    tested = zip(evaluation.dataset.ood, outputs.ood, strict=True)
    paths = [[files[row] for row in rows], *(listing.files()[: len(ood.responses)] for (_, listing), ood in tested)]
    predictions = [evaluator.predictions(opened.features, each.responses) for each in outputs.ood]
    return _scored_images(outputs, paths, predictions, evaluator.config.class_names, calibrators)


def _scored_images(
    outputs: Outputs,
    paths: Sequence[Sequence[str]],
    ood_predictions: Sequence[np.ndarray | None],
    class_names: Sequence[str],
    calibrators: Mapping[str, Calibrator],
) -> pd.DataFrame:
    """`paths` are those of the test images, then those of each OOD set."""
    names = np.array(class_names, dtype=object)
    test = {
        "task": outputs.test_tasks,
        "label": names[outputs.test_labels],
        "prediction": names[outputs.test_predictions],
    }
    parts = [pd.DataFrame({"path": paths[0], "set": "test", "group": "id", **test})]
    for ood, its_paths, predicted in zip(outputs.ood, paths[1:], ood_predictions, strict=True):
        named = None if predicted is None else names[predicted]
        parts.append(pd.DataFrame({"path": its_paths, "set": ood.name, "group": ood.group, "prediction": named}))
    frame = pd.concat(parts, ignore_index=True).astype({"task": "Int64"})[list(COLUMNS)]
    frame.attrs["thresholds"] = {}
    for name, calibrator in {UNCALIBRATED: Energy(), **calibrators}.items():
        column = f"{name} score" if name in COLUMNS else name
        try:
            fitted = calibrator.fitted(outputs.memory)
            threshold = acceptance_threshold(cross_fitted_scores(calibrator, outputs.memory))
        except UserError as error:
            logging.getLogger(__name__).warning(f"{name} is left out: {error}")
            continue
        frame[column] = np.concatenate(
            [fitted(each) for each in (outputs.test, *(ood.responses for ood in outputs.ood))]
        )
        frame.attrs["thresholds"][column] = threshold
    return frame
