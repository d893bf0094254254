"""A trained checkpoint for use outside the runner."""

from collections.abc import Sequence
from pathlib import Path

from tood_bench.continual.check import find_images
from tood_bench.continual.config import RunConfig
from tood_bench.continual.evaluation import Evaluator
from tood_bench.continual.features import Features
from tood_bench.continual.images import ImageSources, training_images
from tood_bench.continual.training import Trainer
from tood_bench.errors import UserError
from tood_bench.outputs import Memory
from tood_bench.runner.kinds import load_plan
from tood_bench.runs.hardware import choose_device
from tood_bench.runs.pending import pending_runs
from tood_bench.settings import plain


def load_checkpoint(
    suite: str | Path,
    learner: str,
    seed: int | None = None,
    *,
    checkpoint: int = -1,
    settings: Sequence[str] = (),
    results: str | Path = "results",
    data_root: str | Path = "data",
    device: str = "auto",
) -> Memory:
    """The calibration memory of one checkpoint of a suite's run, with the network as its `model`.

    `learner` is a name or a run id, and `settings` are the `--set` values that the suite was run with.
    """
    plan = load_plan(str(suite), settings, Path(data_root))
    chosen = [
        each
        for each in pending_runs(plan, Path(results), None)
        if plain(learner) in (plain(each.planned.run.learner), each.planned.run.id)
        and seed in (None, each.planned.run.seed)
    ]
    if len(chosen) != 1 or not isinstance(chosen[0].planned.config, RunConfig):
        runs = "".join(f"\n  {planned.run.id}  {planned.label}" for planned in plan.runs)
        raise UserError(f"The learner and seed must pick one continual run of {suite}, which has:{runs}")
    (pending,) = chosen
    if not -(tasks := pending.planned.run.tasks) <= checkpoint < tasks:
        raise UserError(f"There is no checkpoint {checkpoint}: the run has 0 to {tasks - 1}.")
    config, number = pending.planned.config, checkpoint % tasks
    if number >= pending.kept_tasks:
        raise UserError(f"{pending.folder.checkpoint(number)} does not exist. Run the suite with these settings first.")
    find_images(chosen)
    sources = ImageSources(pending.stamps, choose_device(device))
    trainer = Trainer(pending, sources.open(*training_images(config)), lambda _: None)
    features = Features(trainer.restore(number), None, lambda _: None)
    return Evaluator(trainer, sources).memory(features, config.evaluations[0], with_model=True)
