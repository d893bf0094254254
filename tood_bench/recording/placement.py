"""Finds the table of a suite that a recording belongs in."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tood_bench.continual.saved import Labels, Origin
from tood_bench.errors import UserError
from tood_bench.recording.choice import suite_sets
from tood_bench.recording.conditions import conditions_of
from tood_bench.recording.manifest import Manifest
from tood_bench.recording.sets import SuiteSets
from tood_bench.store import StoreEntry
from tood_bench.suite.overrides import Overrides


def place_in_suite(
    manifest: Manifest,
    learner: str,
    suite: str | Path,
    settings: Overrides,
    data_root: str | Path | None,
    stored: Sequence[StoreEntry] = (),
) -> tuple[Labels, Origin, SuiteSets]:
    """Refuses a recording that was tested on anything else."""
    if len(manifest.steps) < (tasks := len(manifest.conditions.task_classes)):
        raise UserError(f"Only {len(manifest.steps)} of its {tasks} tasks were recorded. A table takes whole runs.")
    name, choices = suite_sets(suite, settings, data_root, manifest.seed, None, stored)
    found = []
    for sets in sorted(choices, key=lambda each: each.planned.run.dataset != manifest.dataset):
        sets.check_present()
        if not (differences := manifest.conditions.differences(conditions_of(sets))):
            labels = Labels(sets.planned.run.dataset, learner, manifest.seed)
            return labels, _origin(name, sets, manifest), sets
        found.append(differences)
    nearest = "".join(f"\n  {line}" for line in min(found, key=len))
    raise UserError(
        f"It was not tested as {suite} tests, so it cannot join that table:{nearest}\n"
        "Give the --set and --data-root that it was recorded with, or score it without --suite."
    )


def _origin(name: str, sets: SuiteSets, manifest: Manifest) -> Origin:
    run = sets.planned.run
    evaluation = next(each for each in sets.planned.evaluations if each.id == sets.evaluation.id)
    settings: dict[str, Any] = {
        key: value for key, value in run.settings.items() if key.startswith(("dataset.", "fingerprint."))
    }
    settings |= {"learner.code": "own", **manifest.learner_settings}
    caveats = ["its own preprocessing"] if manifest.has_own_transform else []
    return Origin(name, settings, evaluation.settings, evaluation.sets, caveats, evaluation.images)
