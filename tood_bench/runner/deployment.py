"""A trained checkpoint for use outside the runner."""

from collections.abc import Sequence
from pathlib import Path

from tood_bench.errors import UserError
from tood_bench.outputs import Memory
from tood_bench.runner.assignments import assignments
from tood_bench.runner.evaluation import Evaluator
from tood_bench.runner.features import Features
from tood_bench.runner.hardware import choose_device
from tood_bench.runner.images import Library, training_images
from tood_bench.runner.preflight import find_images
from tood_bench.runner.training import Trainer
from tood_bench.settings import plain
from tood_bench.suite.loading import load_plan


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
        for each in assignments(plan, Path(results), None)
        if plain(learner) in (plain(each.job.run.learner), each.job.run.id) and seed in (None, each.job.run.seed)
    ]
    if len(chosen) != 1 or chosen[0].job.run.kind != "continual":
        runs = "".join(f"\n  {job.run.id}  {job.label}" for job in plan.jobs)
        raise UserError(f"The learner and seed must pick one continual run of {suite}, which has:{runs}")
    (assignment,) = chosen
    if not -(tasks := assignment.job.run.tasks) <= checkpoint < tasks:
        raise UserError(f"There is no checkpoint {checkpoint}: the run has 0 to {tasks - 1}.")
    recipe, number = assignment.job.recipe, checkpoint % tasks
    if number >= assignment.kept_tasks:
        raise UserError(
            f"{assignment.folder.checkpoint(number)} does not exist. Run the suite with these settings first."
        )
    find_images(chosen)
    library = Library(assignment.stamps, choose_device(device))
    trainer = Trainer(assignment, library.open(*training_images(recipe)), lambda _: None)
    features = Features(trainer.restore(number), None, lambda _: None)
    return Evaluator(trainer, library).memory(features, recipe.evaluations[0], with_model=True)
