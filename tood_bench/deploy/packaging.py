"""Writes one checkpoint, with all that it needs to classify and to abstain, into one safetensors file."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tood_bench import __version__
from tood_bench.calibrators import acceptance_threshold, calibrator_arrays, cross_fitted_scores
from tood_bench.calibrators.catalog import PAPER_CALIBRATORS
from tood_bench.deploy.model import FORMAT
from tood_bench.errors import UserError, suggestion
from tood_bench.learners.state import learner_state, switches
from tood_bench.runner.opening import open_run
from tood_bench.runs.checkpoints import save_checkpoint
from tood_bench.settings import spelled
from tood_bench.suite.methods import ConfiguredMethod


def package(
    suite: str | Path,
    learner: str,
    out: str | Path,
    *,
    seed: int | None = None,
    calibrator: str | None = None,
    **where: Any,
) -> str:
    """Gives the name of the calibrator: by default the suite's first that is not Energy.

    `where` is as for `tood_bench.runner.load_checkpoint`.
    """
    opened = open_run(suite, learner, seed, **where)
    config, checkpoint, offered = opened.evaluator.config, opened.features.checkpoint, opened.calibrators()
    name = spelled(calibrator or min(offered, key=lambda each: each == PAPER_CALIBRATORS[0]), offered)
    if name not in offered:
        raise UserError(f'The suite has no calibrator "{name}". {suggestion(name, offered)}')
    chosen = offered[name]
    memory = opened.evaluator.memory(opened.features, opened.evaluation, with_model="model" in chosen.needs)
    threshold = acceptance_threshold(cross_fitted_scores(chosen, memory))
    trained = checkpoint.learner
    described = {
        "format": FORMAT,
        "written_by": __version__,
        "run_id": opened.pending.planned.run.id,
        "backbone": _described(config.backbone),
        "learner": _described(config.learner),
        "calibrator": next(
            _described(each) for each in opened.evaluation.calibrators.values() if each.method.load() is type(chosen)
        ),
        "training": config.training.model_dump(mode="json"),
        "precision": checkpoint.progress.precision,
        "images": asdict(opened.evaluation.dataset.format),
        "classes": config.class_names,
        "task_of_class": config.stream.task_of_class(),
        "checkpoint": checkpoint.number,
        "threshold": threshold if math.isfinite(threshold) else None,
    }
    state = learner_state(trained) | {"switches": switches(trained)}
    save_checkpoint(Path(out), {"model": described, "fitted": calibrator_arrays(chosen.fitted(memory)), **state})
    return name


def _described(configured: ConfiguredMethod) -> dict[str, Any]:
    method = configured.method
    return {
        "name": method.name,
        "module": None if method.is_builtin else method.target.partition(":")[0],
        "version": method.version,
        "settings": configured.settings.model_dump(mode="json"),
    }
