"""Scores the outputs that users saved from their own training code, into the records that a run would give."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tood_bench.continual.identity import score_record
from tood_bench.data.benchmarks import BENCHMARKS
from tood_bench.errors import UserError
from tood_bench.learners.catalog import LEARNERS
from tood_bench.outputs import Floats, Outputs
from tood_bench.records import Evaluation, EvaluationStep, ImageSet, Membership, Record, Run, Score
from tood_bench.scoring.loop import ScoringLoop
from tood_bench.scoring.saved import read_step, step_files
from tood_bench.settings import digest, spelled
from tood_bench.store import Selection, Store
from tood_bench.suite.methods import ConfiguredMethod

SUITE = "saved"
SIMILAR_MEMORY = 0.8
"""Seeds are pooled while the smallest memory is this share of the largest. Reservoirs and quotas vary a little."""


@dataclass(frozen=True)
class Labels:
    """What the files cannot say about themselves."""

    dataset: str
    learner: str
    seed: int

    @classmethod
    def of(cls, dataset: str, learner: str, seed: int) -> "Labels":
        return cls(spelled(dataset, BENCHMARKS).lower(), spelled(learner, LEARNERS.builtins).lower(), seed)


def score_saved(folder: Path, calibrators: Sequence[ConfiguredMethod], labels: Labels) -> list[Record]:
    files = step_files(folder)
    last = read_step(files[-1], len(files) - 1)
    run, evaluation = _identify(files, last, labels)
    scores = {score.id: (score, choice) for choice in calibrators for score in [score_record(evaluation, choice)]}
    records: list[Record] = [run, evaluation]
    for score, _ in scores.values():
        records += [score, Membership(SUITE, score.id)]

    first_features: list[Floats] = []

    def explain(error: Exception, checkpoint: int) -> str:
        if not isinstance(error, UserError):  # With no run's folder to keep it in, the traceback is shown.
            raise error
        return f"On {files[checkpoint].name}: {error}"

    loop = ScoringLoop(run, explain)
    for number, path in enumerate(files):
        outputs = last if path == files[-1] else read_step(path, number)
        _check_same_stream(path, outputs, last)
        if outputs.test.features is not None and _is_same_test(outputs, last, number):
            first_features.append(outputs.test.features[outputs.test_tasks == number])
        is_paired = len(first_features) == len(files)
        records.append(loop.describe(evaluation.id, number, outputs, first_features if is_paired else None))
        records += loop.score(number, outputs, {key: choice.calibrator() for key, (_, choice) in scores.items()})
    return records


def store_saved(store: Store, records: Sequence[Record]) -> bool:
    """Store what `score_saved` gave. True if it takes the place of other files of that seed."""
    run = next(record for record in records if isinstance(record, Run))
    size = [record for record in records if isinstance(record, EvaluationStep)][-1].facts["memory_images"]
    earlier = store.results(store.entries(Selection([SUITE], [run.dataset], [run.learner])))
    for other in (each for each in earlier if each.run.seed != run.seed and each.run.tasks == run.tasks):
        theirs = other.measurements.evaluation_facts[-1]["memory_images"]
        if min(size, theirs) < SIMILAR_MEMORY * max(size, theirs):
            raise UserError(
                f"This memory has {size} images, and that of seed {other.run.seed} has {theirs}, so they cannot be "
                "pooled. Store these outputs under another --learner."
            )
    scores = (record for record in records if isinstance(record, Score))
    store.write(records, {**run.methods, **{f"calibrator:{score.calibrator}": score.version for score in scores}})
    return any(each.run.methods.keys() == run.methods.keys() and each.run.id != run.id for each in earlier)


def _identify(files: Sequence[Path], last: Outputs, labels: Labels) -> tuple[Run, Evaluation]:
    contents = []
    for path in files:
        with path.open("rb") as file:
            contents.append(hashlib.file_digest(file, "sha256").hexdigest())
    run_id = digest([contents, labels.dataset, labels.learner, labels.seed])
    # As with a method's code, other files under the same labels outdate the earlier ones.
    version = {f"outputs:{labels.dataset} {labels.learner} seed {labels.seed}": f"files-{run_id}"}
    tasks = len(files)
    run = Run(
        run_id, "continual", labels.dataset, labels.learner, labels.seed, tasks, {"dataset.tasks": tasks}, version
    )
    sets: list[ImageSet] = [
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
    settings = {
        **{f"dataset.{group}": [ood.name for ood in last.ood if ood.group == group] for group in ("near", "far")},
        "fingerprint.test": digest(len(last.test)),
        "fingerprint.ood": digest(sets),
    }
    return run, Evaluation(digest([run_id]), run_id, settings, sets, ["trained outside tood-bench"])


def _check_same_stream(path: Path, outputs: Outputs, last: Outputs) -> None:
    sets, last_sets = ([f"{ood.group}_{ood.name}" for ood in each.ood] for each in (outputs, last))
    if sets != last_sets:
        raise UserError(f"{path} has the OOD sets {', '.join(sets)}, but the last step has {', '.join(last_sets)}.")
    sizes, last_sizes = (np.bincount(each.memory.task_of_class).tolist() for each in (outputs, last))
    if sizes != last_sizes[: len(sizes)]:
        raise UserError(f"{path} has tasks of {sizes} classes, but the last step has {last_sizes}.")


def _is_same_test(outputs: Outputs, last: Outputs, task: int) -> bool:
    """CKA pairs the images up. Labels that change at the same places are the only sign that they are in one order."""
    then, now = (np.diff(each.test_labels[each.test_tasks == task]) != 0 for each in (outputs, last))
    return np.array_equal(then, now)
