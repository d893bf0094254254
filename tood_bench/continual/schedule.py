"""A learner's training settings, from the layers that can each give some."""

from collections.abc import Sequence
from typing import Any

from tood_bench.errors import UserError
from tood_bench.learners.settings import TrainingSettings
from tood_bench.suite.draft import TrainingLayer


def resolve_training(layers: Sequence[TrainingLayer]) -> TrainingSettings:
    """Later layers win. Drops become shares of the epochs that they were written for, and so scale with them."""
    parsed = [TrainingSettings.parse(layer.values, layer.where, "training") for layer in layers]
    given = [layer.model_dump(exclude_unset=True) for layer in parsed]
    merged = _merged(given)
    source = max((number for number, values in enumerate(given) if "drops" in values), default=0)
    written_for = given[source].get("epochs") or (merged if source == len(layers) - 1 else _merged(given[:-1])).epochs
    if late := [drop for drop in merged.drops if drop >= max(written_for, 1)]:
        where = layers[source].where
        raise UserError(f"{where}.drops has a drop at epoch {late[0]:g}, but there are only {written_for} epochs.")
    shares = sorted(round(drop if drop < 1 else drop / written_for, 9) for drop in merged.drops)
    return merged.model_copy(update={"drops": shares})


def _merged(layers: Sequence[dict[str, Any]]) -> TrainingSettings:
    return TrainingSettings(**{key: value for layer in layers for key, value in layer.items()})
