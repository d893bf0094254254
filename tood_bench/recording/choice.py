"""The part of a suite that a model from elsewhere can be tested on."""

from collections.abc import Sequence
from pathlib import Path

from tood_bench.continual.calibration import CalibrationSettings
from tood_bench.errors import UserError, suggestion
from tood_bench.recording.sets import SuiteSets
from tood_bench.runner.kinds import load_plan
from tood_bench.settings import plain
from tood_bench.store import StoreEntry
from tood_bench.suite.overrides import Override, Overrides


def suite_sets(
    suite: str | Path,
    settings: Overrides,
    data_root: str | Path | None,
    seed: int | None,
    dataset: str | None,
    stored: Sequence[StoreEntry] = (),
) -> tuple[str, list[SuiteSets]]:
    """The suite's name, and each way in which it tests that seed. The seed is by default the suite's first."""
    overrides = [*Override.texts(settings), *([] if seed is None else [f"seeds=[{seed}]"])]
    plan = load_plan(str(suite), overrides, data_root, stored=stored, is_dry_run=False)
    if plan.kind != "continual":
        raise UserError(f"{suite} is a {plan.kind} suite. Only a continual one takes outputs from other code.")
    if plan.missing_data:
        raise UserError(plan.missing_data)
    runs = [each for each in plan.runs if each.run.seed == plan.runs[0].run.seed]
    if dataset is not None:
        names = {each.run.dataset for each in runs}
        if not (runs := [each for each in runs if plain(each.run.dataset) == plain(dataset)]):
            raise UserError(f'{suite} has no dataset "{dataset}". {suggestion(dataset, names)}')
    found = {
        (id(evaluation.dataset), evaluation.calibration): SuiteSets(planned, evaluation)
        for planned in runs
        for evaluation in planned.config.evaluations
        if _needs_no_learner(evaluation.calibration)
    }
    if not found:
        raise UserError(
            f"The calibration memory of {suite} is herded or replayed, which only a built-in learner can do. "
            "Add the settings calibration.source=train and calibration.selection=random."
        )
    return plan.name, list(found.values())


def _needs_no_learner(calibration: CalibrationSettings) -> bool:
    return calibration.source != "replay" and calibration.selection == "random"
