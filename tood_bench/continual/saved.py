"""Scores the outputs that users saved from their own training code, into the records that a run would give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from tood_bench.continual.identity import score_record
from tood_bench.continual.saved_seeds import SAVED_FACTS, saved_facts
from tood_bench.data.benchmarks import BENCHMARKS
from tood_bench.errors import UserError
from tood_bench.files import file_digest
from tood_bench.learners.catalog import LEARNERS
from tood_bench.outputs import Conventions, Floats, Outputs
from tood_bench.records import Evaluation, ImageFiles, ImageSet, Membership, Record, Run, moment
from tood_bench.scoring.loop import ScoringLoop
from tood_bench.scoring.saved import open_step, read_step, step_files
from tood_bench.scoring.tuning import Tuning
from tood_bench.settings import digest, spelled
from tood_bench.suite.methods import ConfiguredMethod

SUITE = "saved"
VALIDATION = "validation"
"""The folder, beside the steps, of the same on the validation images."""
OUTSIDE = "trained outside tood-bench"


@dataclass(frozen=True)
class Labels:
    """What the files cannot say about themselves."""

    dataset: str
    learner: str
    seed: int

    @classmethod
    def of(cls, dataset: str, learner: str, seed: int) -> Labels:
        return cls(spelled(dataset, BENCHMARKS).lower(), spelled(learner, LEARNERS.builtins).lower(), seed)


@dataclass(frozen=True)
class Origin:
    """What is known of the data behind the files, which decides their table. Bare files have the defaults."""

    suite: str = SUITE
    run_settings: dict[str, Any] = field(default_factory=dict)
    evaluation_settings: dict[str, Any] = field(default_factory=dict)
    sets: list[ImageSet] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    images: dict[str, ImageFiles] = field(default_factory=dict)


def score_saved(
    folder: Path, calibrators: Sequence[ConfiguredMethod], labels: Labels, origin: Origin
) -> tuple[list[Record], list[str]]:
    """The records, and what the user should know of the files."""
    files = step_files(folder)
    last = open_step(files[-1], len(files) - 1)
    run = _run(files, labels, origin)
    evaluation = _evaluation(run, last.outputs, origin)
    scores = {score.id: (score, choice) for choice in calibrators for score in [score_record(evaluation, choice)]}
    records: list[Record] = []
    asked = moment()
    for score, choice in scores.values():
        records += [
            score,
            Membership(origin.suite, score.id, asked, {"calibrator": choice.label} if choice.label else {}),
        ]
    plain = {key: choice for key, (_, choice) in scores.items() if not choice.candidates}
    tunings = tuned_on_folder(folder, {key: choice for key, (_, choice) in scores.items() if choice.candidates})

    first_features: list[Floats] = []
    duplicates: dict[str, int] = {}

    def explain(error: Exception, checkpoint: int) -> str:
        if not isinstance(error, UserError):  # With no run's folder to keep it in, the traceback is shown.
            raise error
        return f"On {files[checkpoint].name}: {error}"

    loop = ScoringLoop(run, explain)
    for number, path in enumerate(files):
        step = last if path == files[-1] else open_step(path, number)
        outputs = _as_in_suite(step.outputs, origin)
        _check_same_stream(path, outputs, last.outputs)
        duplicates |= {sets: max(count, duplicates.get(sets, 0)) for sets, count in step.duplicates.items()}
        if outputs.test.features is not None and _is_same_test(outputs, last.outputs, number):
            first_features.append(outputs.test.features[outputs.test_tasks == number])
        is_paired = len(first_features) == len(files)
        described = loop.describe(evaluation.id, number, outputs, first_features if is_paired else None)
        if step is last:
            described.facts[SAVED_FACTS] = saved_facts(outputs)
        records.append(described)
        records += loop.score(number, outputs, {key: choice.calibrator() for key, choice in plain.items()})
        records += loop.score_tuned(number, outputs, tunings)

    notes = [f"{count} duplicate image{'s' * (count > 1)} in {sets}" for sets, count in duplicates.items()]
    if last.named_tasks > len(files):
        notes.append(f"steps for only {len(files)} of the {last.named_tasks} tasks in task_of_class")
    evaluation = replace(evaluation, caveats=[*evaluation.caveats, *notes])
    return [run, evaluation, *records], [f"{folder} has {note}." for note in notes]


def tuned_on_folder(folder: Path, calibrators: Mapping[str, ConfiguredMethod]) -> dict[str, Tuning]:
    """Each one's tuning, once it has observed the folder's validation outputs."""
    tunings = {key: choice.tuning() for key, choice in calibrators.items()}
    for number, path in enumerate(step_files(folder) if tunings else ()):
        if not (own := folder / VALIDATION / path.name).is_file():
            raise UserError(f"Tuning needs {own}. A Recorder writes it if its suite has a calibrator with tune: true.")
        validation, tested = read_step(own, number), read_step(path, number)
        logits = validation.memory.responses.logits, tested.memory.responses.logits
        if logits[0].shape != logits[1].shape or not np.allclose(*logits, rtol=0.02, atol=0.02):
            raise UserError(f"{own} has another calibration memory than {path}, so they come from two models.")
        for ours in (validation.test, *(each.responses for each in validation.ood)):
            if any(
                np.array_equal(ours.logits, each.logits)
                for each in (tested.test, *(ood.responses for ood in tested.ood))
            ):
                raise UserError(f"{own} holds images that {path} is tested on. Tuning needs others.")
        for tuning in tunings.values():
            tuning.observe(validation)
    return tunings


def _run(files: Sequence[Path], labels: Labels, origin: Origin) -> Run:
    known = [digest([origin.run_settings, origin.evaluation_settings])] if origin.run_settings else []
    run_id = digest([list(map(file_digest, files)), labels.dataset, labels.learner, labels.seed, *known])
    # As with a method's code, other files under the same labels, on the same data, outdate the earlier ones.
    name = " on ".join([f"outputs:{labels.dataset} {labels.learner} seed {labels.seed}", *known])
    settings = {**origin.run_settings, "dataset.tasks": len(files)}
    return Run(
        run_id,
        "continual",
        labels.dataset,
        labels.learner,
        labels.seed,
        len(files),
        settings,
        {name: f"files-{run_id}"},
    )


def _evaluation(run: Run, last: Outputs, origin: Origin) -> Evaluation:
    sets: list[ImageSet] = origin.sets or [
        {
            "name": ood.name,
            "role": ood.group,
            "size": len(ood.responses),
            "listed": len(ood.responses),
            "official": None,
            "fingerprint": "",
        }
        for ood in last.ood
    ]
    settings = origin.evaluation_settings or {
        **{f"dataset.{group}": [ood.name for ood in last.ood if ood.group == group] for group in ("near", "far")},
        "fingerprint.test": digest(len(last.test)),
        "fingerprint.ood": digest(sets),
    }
    return Evaluation(digest([run.id]), run.id, settings, sets, [OUTSIDE, *origin.caveats], origin.images)


def _as_in_suite(outputs: Outputs, origin: Origin) -> Outputs:
    """Under its conventions. Keys are read in lower case, but its OOD sets keep the case that it gave them."""
    names = {each["name"].lower(): each["name"] for each in origin.sets if each["role"] in ("near", "far")}
    conventions, sets = Conventions.of(origin.evaluation_settings), []
    for ood in outputs.ood:
        responses = ood.responses
        if conventions.ood_share == "growing":
            tasks = origin.run_settings["dataset.tasks"]
            responses = responses.take(slice(conventions.ood_images(len(responses), outputs.memory.tasks - 1, tasks)))
        sets.append(replace(ood, name=names.get(ood.name, ood.name), responses=responses))
    return replace(outputs, ood=tuple(sets), conventions=conventions)


def _check_same_stream(path: Path, outputs: Outputs, last: Outputs) -> None:
    sets, last_sets = ([f"{ood.group}_{ood.name.lower()}" for ood in each.ood] for each in (outputs, last))
    if sets != last_sets:
        raise UserError(f"{path} has the OOD sets {', '.join(sets)}, but the last step has {', '.join(last_sets)}.")
    sizes, last_sizes = (np.bincount(each.memory.task_of_class).tolist() for each in (outputs, last))
    if sizes != last_sizes[: len(sizes)]:
        raise UserError(f"{path} has tasks of {sizes} classes, but the last step has {last_sizes}.")


def _is_same_test(outputs: Outputs, last: Outputs, task: int) -> bool:
    """CKA pairs the images up. Labels that change at the same places are the only sign that they are in one order."""
    then, now = (np.diff(each.test_labels[each.test_tasks == task]) != 0 for each in (outputs, last))
    return np.array_equal(then, now)
