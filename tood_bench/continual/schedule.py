"""A learner's training settings, from the layers that can each give some."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from tood_bench.errors import UserError
from tood_bench.learners.settings import TrainingSettings
from tood_bench.runs.planned import check_plan_size
from tood_bench.settings import plain
from tood_bench.suite.draft import TrainingLayer
from tood_bench.suite.entries import variants


def training_variants(layers: Sequence[TrainingLayer]) -> list[TrainingSettings]:
    """One for each combination of the lists that no later layer overrides."""
    options = []
    for number, (where, values) in enumerate(layers):
        later = {plain(key) for layer in layers[number + 1 :] for key in layer.values}
        swept = variants(TrainingSettings, values, where)
        distinct = {repr({k: v for k, v in each.items() if plain(k) not in later}): each for each in swept}
        options.append([TrainingLayer(where, each) for each in distinct.values()])
    check_plan_size(*map(len, options))
    return [_resolved(chosen) for chosen in product(*options)]


def _resolved(layers: Sequence[TrainingLayer]) -> TrainingSettings:
    """Later layers win. Moments become shares of the epochs that they were written for, and so scale with them."""
    parsed = [TrainingSettings.parse(layer.values, layer.where, "training") for layer in layers]
    given = [layer.model_dump(exclude_unset=True) for layer in parsed]
    merged = _merged(given)

    def shares(key: str, noun: str, moments: Sequence[float]) -> list[float]:
        source = max((number for number, values in enumerate(given) if key in values), default=0)
        epochs = given[source].get("epochs") or (merged if source == len(layers) - 1 else _merged(given[:-1])).epochs
        if late := [moment for moment in moments if moment >= max(epochs, 1)]:
            where = layers[source].where
            raise UserError(f"{where}.{key} has {noun} at epoch {late[0]:g}, but there are only {epochs} epochs.")
        return sorted(round(moment if moment < 1 else moment / epochs, 9) for moment in moments)

    drops = shares("drops", "a drop", merged.drops) if merged.schedule == "drops" else []
    return merged.model_copy(update={"drops": drops, "warmup": shares("warmup", "its end", [merged.warmup])[0]})


def _merged(layers: Sequence[dict[str, Any]]) -> TrainingSettings:
    return TrainingSettings(**{key: value for layer in layers for key, value in layer.items()})
