"""Checkpoints hold a digest in place of pretrained weights that are never trained."""

from typing import Any

from tood_bench.errors import UserError
from tood_bench.learners.base import Learner
from tood_bench.networks.network import Backbone
from tood_bench.runs.checkpoints import state_digest


def without_pretrained(learner: Learner, state: dict[str, Any]) -> dict[str, Any]:
    kept = learner.kept_backbone()
    if kept is None or not kept.is_pretrained:
        return state
    left_out = _weights(learner, kept)
    own = {name: values for name, values in state["network"].items() if name not in left_out}
    return state | {"network": own, "pretrained": state_digest(left_out)}


def with_pretrained(learner: Learner, state: dict[str, Any]) -> dict[str, Any]:
    """The whole state, for a learner that is about to load it."""
    kept = learner.kept_backbone()
    if kept is None or "pretrained" not in state:
        return state
    kept.load_pretrained()
    if state_digest(weights := _weights(learner, kept)) != state["pretrained"]:
        raise UserError(
            "The backbone's pretrained weights are not those of this run's checkpoint: they have been replaced, or "
            "the learner trains its `kept_backbone`. Put the earlier ones back, and give new ones another folder."
        )
    return state | {"network": state["network"] | weights}


def _weights(learner: Learner, kept: Backbone) -> dict[str, Any]:
    place = next(name for name, module in learner.network.named_modules() if module is kept)
    return kept.state_dict(prefix=f"{place}.")
