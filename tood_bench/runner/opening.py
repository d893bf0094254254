"""A trained checkpoint of a suite's run, for use outside the runner."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tood_bench.calibrators import Calibrator
from tood_bench.continual.check import find_images
from tood_bench.continual.config import EvaluationConfig, RunConfig
from tood_bench.continual.evaluation import Evaluator
from tood_bench.continual.features import Features
from tood_bench.continual.images import ImageSources, training_images
from tood_bench.continual.training import Trainer
from tood_bench.errors import UserError
from tood_bench.outputs import Memory
from tood_bench.runner.kinds import load_plan
from tood_bench.runs.checkpoints import DamagedCheckpoint
from tood_bench.runs.hardware import choose_device
from tood_bench.runs.pending import PendingRun, pending_runs
from tood_bench.settings import plain
from tood_bench.store import Store, database_url
from tood_bench.store.writing import first_difference
from tood_bench.suite.methods import ConfiguredMethod
from tood_bench.suite.overrides import Overrides


@dataclass(frozen=True)
class OpenedRun:
    pending: PendingRun
    evaluator: Evaluator
    features: Features
    store: Store | None

    @property
    def evaluation(self) -> EvaluationConfig:
        """The suite's first."""
        return self.evaluator.config.evaluations[0]

    def calibrators(self) -> dict[str, Calibrator]:
        """The suite's, unfitted, by their labels or names. A tuned one has the settings that this run chose."""
        named = names_of(list(self.evaluation.calibrators.values()))
        return {
            name: self._as_scored(*pair) for name, pair in zip(named, self.evaluation.calibrators.items(), strict=True)
        }

    def _as_scored(self, score_id: str, method: ConfiguredMethod) -> Calibrator:
        if not method.candidates:
            return method.calibrator()
        entries = [entry for entry in (self.store.entries() if self.store else []) if entry.score.id == score_id]
        for result in self.store.results(entries) if self.store else []:
            chosen = result.measurements.score_facts[-1]["tuned"]["chosen"]
            return method.method.load()(**method.settings.model_dump() | chosen)
        raise UserError(f'"{method.method.name}" has not been tuned for this run. Run the suite first.')


def names_of(methods: Sequence[ConfiguredMethod]) -> list[str]:
    """Each one's label or name, with its settings where that is not enough."""
    short = [each.label or each.method.name for each in methods]
    details = [
        ("tuned" if each.candidates else ", ".join(f"{k}={v}" for k, v in each.settings.changed().items()))
        for each in methods
    ]
    return [
        f"{name} {more}".strip() if short.count(name) > 1 else name for name, more in zip(short, details, strict=True)
    ]


def open_run(
    suite: str | Path,
    learner: str,
    seed: int | None = None,
    *,
    checkpoint: int = -1,
    settings: Overrides = (),
    results: str | Path = "results",
    data_root: str | Path | None = None,
    db: str | None = None,
    device: str = "auto",
) -> OpenedRun:
    store = Store.existing(Path(results), database_url(db))
    plan = load_plan(str(suite), settings, data_root, stored=store.entries() if store else [], is_dry_run=False)
    if plan.missing_data:
        raise UserError(plan.missing_data)
    chosen = [
        each
        for each in pending_runs(plan, Path(results), store)
        for run, config in [(each.planned.run, each.planned.config)]
        if isinstance(config, RunConfig)
        and plain(learner) in (plain(run.learner), run.id, plain(config.learner.label or ""))
        and seed in (None, run.seed)
    ]
    if len(chosen) != 1:
        runs = "".join(f"\n  {planned.run.id}  {planned.label}" for planned in plan.runs)
        raise UserError(f"The learner and seed must pick one continual run of {suite}, which has:{runs}")
    (pending,) = chosen
    if not -(tasks := pending.planned.run.tasks) <= checkpoint < tasks:
        raise UserError(f"There is no checkpoint {checkpoint}: the run has 0 to {tasks - 1}.")
    config, number = pending.planned.config, checkpoint % tasks
    if number >= pending.kept_tasks:
        raise UserError(f"{pending.folder.checkpoint(number)} does not exist. Run the suite with these settings first.")
    find_images([config])
    sources = ImageSources(choose_device(device))
    trainer = Trainer(pending, sources.open(*training_images(config)), lambda _: None)
    try:
        restored = trainer.restore(number)
    except DamagedCheckpoint as error:
        raise UserError(f"{error}. Run the suite with a further calibrator to train it again.") from None
    if pending.known and first_difference(pending.known.weights, restored.progress.weights) is not None:
        raise UserError(f"{pending.folder.path} holds another training than the one whose results are stored.")
    kept = (
        pending.folder.features
        if sources.device.type == "cpu" and os.access(pending.folder.features, os.W_OK)
        else None
    )
    return OpenedRun(pending, Evaluator(trainer, sources), Features(restored, kept, lambda _: None), store)


def load_checkpoint(suite: str | Path, learner: str, seed: int | None = None, **where: Any) -> Memory:
    """The calibration memory of one checkpoint of a suite's run, with the network as its `model`.

    `learner` is a name, a label or a run id. `where` takes `checkpoint`, `settings` (the `--set` values that the suite
    was run with), `results`, `data_root`, `db` and `device`. `model.predict(images)` is the learner's own prediction.
    """
    opened = open_run(suite, learner, seed, **where)
    return opened.evaluator.memory(opened.features, opened.evaluation, with_model=True)
