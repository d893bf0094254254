"""Tries a run's methods on made-up data of the real shapes, so that a refusal comes before the training."""

from typing import NamedTuple

import numpy as np
import torch

from tood_bench.calibrators import PremiseError, cross_fitted_scores
from tood_bench.continual.config import EvaluationConfig, RunConfig
from tood_bench.continual.features import LARGEST_KEPT_BYTES
from tood_bench.continual.images import needed_images
from tood_bench.continual.plan import memory_sizes, task_sizes
from tood_bench.continual.plug_in_trial import try_plug_in
from tood_bench.continual.pretrained_weights import without_pretrained
from tood_bench.continual.training import new_learner
from tood_bench.data.sources import LARGEST_RESIDENT_BYTES, ImageRows, NoiseImages
from tood_bench.errors import Problems, UserError, located, some
from tood_bench.learners.base import Learner
from tood_bench.learners.state import learner_state
from tood_bench.networks.frozen import FrozenModel
from tood_bench.outputs import Head, Integers, Memory, Responses
from tood_bench.runs.checkpoints import state_bytes
from tood_bench.settings import digest
from tood_bench.suite.methods import ConfiguredMethod

FEWEST_EXPECTED = 3
_MEASURED_TASKS = 3
"""A learner may grow once, at its second task, or at every task."""


class Footprint(NamedTuple):
    """Estimates for one task, in bytes."""

    disk: int
    device: int


class SmokeCheck:
    """Remembers what it has tried, since most runs of a suite share their shapes."""

    def __init__(self) -> None:
        self._sizes: dict[str, list[Footprint]] = {}
        self._tried: set[str] = set()

    def footprints(self, config: RunConfig, *, is_untrained: bool) -> list[Footprint]:
        """One for each task. Raises `UserError` if a method refuses the run."""
        shapes = [config.dataset.name, config.stream.sizes, config.dataset.format.size, config.training.batch_size]
        key = digest([*shapes, config.learner.identity(), config.backbone.identity()])
        if key not in self._sizes:
            where = f'{config.learner.where}, "{config.learner.method.name}"'
            with located(where):
                learner = new_learner(config, NoiseImages(config.dataset.format, torch.device("cpu")), "float32")
                learner.shape_for(learner.data.task(0))
                learner.network.grow(learner.task.seen)
                first = _footprint(config, learner)
                if is_untrained and not (config.learner.method.is_builtin and config.backbone.method.is_builtin):
                    try_plug_in(config)
            self._try_calibrators(config, learner)
            with located(where):
                self._sizes[key] = _as_it_grows(config, learner, first)
        return self._sizes[key]

    def _try_calibrators(self, config: RunConfig, learner: Learner) -> None:
        if self._is_new("pretrained", config.backbone.identity()):
            learner.network.backbone.load_pretrained()
        features = learner.features_of(np.arange(2))
        # A plug-in's head may need a trained task.
        if config.learner.method.is_builtin and learner.scored_head() is None:
            _refuse_users_of_a_head(config)
        is_signed, width = bool((features < 0).any()), features.shape[1]
        problems = Problems()
        for evaluation in config.evaluations:
            if evaluation.calibration.source == "replay":
                _check_exemplars(config)
            _check_head_copies(config, evaluation)
            for checkpoint in {0, config.stream.tasks - 1}:
                sizes = memory_sizes(config, evaluation.calibration, checkpoint)
                task_of_class = config.stream.task_of_class(checkpoint)
                for choice in (each for given in evaluation.calibrators.values() for each in given.each_candidate()):
                    if self._is_new(choice.identity(), sizes.tolist(), task_of_class.tolist(), is_signed, width):
                        with problems.noted(), located(f'{choice.where}, "{choice.method.name}"'):
                            _try(choice, learner, sizes, task_of_class, is_signed, width)
        problems.raise_any()

    def _is_new(self, *case: object) -> bool:
        count = len(self._tried)
        self._tried.add(digest(case))
        return len(self._tried) > count


def _refuse_users_of_a_head(config: RunConfig) -> None:
    problems = Problems()
    for choice in (each for evaluation in config.evaluations for each in evaluation.calibrators.values()):
        with problems.noted(), located(f'{choice.where}, "{choice.method.name}"'):
            if "head" in choice.method.load().needs:
                raise UserError(f'It needs a linear head, and "{config.learner.method.name}" has none.')
    problems.raise_any()


def _check_head_copies(config: RunConfig, evaluation: EvaluationConfig) -> None:
    """They are trained on what the calibration memory leaves."""
    calibration = evaluation.calibration
    for choice in (each for each in evaluation.calibrators.values() if "training" in each.method.load().needs):
        with located(f'{choice.where}, "{choice.method.name}"'):
            if calibration.source == "replay":
                raise UserError("It trains on the exemplars, so they cannot set its threshold. Take the source train.")
            for at, task in enumerate(task_sizes(config) if calibration.source == "train" else ()):
                if task.images - memory_sizes(config, calibration, at)[task.old :].sum() < 2:
                    raise UserError(f"The calibration memory leaves it no images of task {at}. Make that smaller.")


def _check_exemplars(config: RunConfig) -> None:
    """A memory that is drawn at random can end without a small class."""
    last = task_sizes(config)[-1]
    expected = config.learner.settings.expected_exemplars(last)
    quota = np.minimum(last.class_sizes, config.learner.settings.exemplars_of_class(last.seen))
    if rare := [config.class_names[column] for column in np.flatnonzero(expected < np.minimum(FEWEST_EXPECTED, quota))]:
        raise UserError(
            f'{config.learner.where}: "{config.learner.method.name}" may keep no exemplar of class {some(rare)}, so '
            "calibration.source cannot be replay. Raise its memory, or take the source train."
        )


def _as_it_grows(config: RunConfig, learner: Learner, first: Footprint) -> list[Footprint]:
    """Later tasks are extrapolated, since building them all could take the memory that this is to estimate."""
    sizes = [first]
    for number in range(1, config.stream.tasks):
        if number < _MEASURED_TASKS:
            learner.shape_for(learner.data.task(number))
            learner.network.seen = learner.task.seen
            sizes.append(_footprint(config, learner))
        else:
            sizes.append(Footprint(*(max(last, 2 * last - before) for before, last in zip(*sizes[-2:], strict=True))))
    return sizes


def _footprint(config: RunConfig, learner: Learner) -> Footprint:
    weights, maps, source = state_bytes(learner_state(learner)), [], learner.data.source
    images = next(source.batches([np.arange(2)])).requires_grad_()
    with torch.autograd.graph.saved_tensors_hooks(lambda each: maps.append(0 if each.is_leaf else each.nbytes), id):  # type: ignore[arg-type]
        width = learner.network.eval().features(images).shape[1]
    first = config.evaluations[0]
    features = 4 * width * (len(first.test) + sum(len(each) for _, each in first.dataset.ood))
    sets = {listing: 3 * len(listing) * format.size**2 for listing, format, _ in needed_images(config)}
    resident = sum(size for size in sets.values() if size <= LARGEST_RESIDENT_BYTES)
    # Up to three batches a step, once for the plain step and once for each of two recordings. A network has its
    # gradient, momentum, teacher, and the copies that check a recording.
    device = 9 * config.training.batch_size * sum(maps) // 2 + 12 * weights + resident + features
    saved = state_bytes(without_pretrained(learner, learner_state(learner)))
    return Footprint(saved + (features if features <= LARGEST_KEPT_BYTES else 0), device)


def _try(
    choice: ConfiguredMethod,
    learner: Learner,
    sizes: Integers,
    task_of_class: Integers,
    is_signed: bool,
    width: int,
) -> None:
    calibrator = choice.calibrator()
    needs_model = "model" in calibrator.needs
    if needs_model and task_of_class.max():  # Running the model is slow, and the first checkpoint has shown enough.
        return
    random, labels = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    head = Head(random.normal(size=(len(sizes), width)) / width**0.5, np.zeros(len(sizes)))
    features = random.normal(size=(len(labels), width)) + 4 * head.weight[labels]
    features = features if is_signed else features.clip(min=0)
    rows = torch.tensor(head.weight).float(), torch.tensor(head.bias).float()
    model = FrozenModel(learner.network, rows, learner.class_scores, learner.device) if needs_model else None
    images = ImageRows(learner.data.source, np.arange(len(labels)))
    memory = Memory(Responses(head(features), features, images), labels, task_of_class, head, model, lambda _: head)
    try:
        if needs_model:
            calibrator.fitted(memory)
        else:
            cross_fitted_scores(calibrator, memory)
    except PremiseError:  # It depends on the trained model.
        return
    except UserError:
        raise
    except Exception:  # Made-up data may be to blame. If it is not, the run records the failure.
        return
