"""What a checkpoint holds of a learner, and the check that it is all that matters."""

from collections import OrderedDict
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tood_bench.errors import UserError, some
from tood_bench.learners.base import Learner

PROBED_IMAGES = 8
_TOLERANCE = 1e-3
_ADVICE = (
    "A checkpoint holds the weights, buffers and plain settings of the modules that `setup` and `build` make, "
    "and the learner's own tensors, arrays, numbers and text."
)


def learner_state(learner: Learner) -> dict[str, Any]:
    """What decides the hash of its weights."""
    live = {tensor.untyped_storage().data_ptr() for tensor in learner.modules().state_dict().values()}
    modules = {name: each.state_dict() for name, each in learner.state().items() if isinstance(each, nn.Module)}
    own = {name: value for name, value in learner.state().items() if name not in modules}
    for name, value in own.items():
        check_restorable(value, f"self.{name}", live)
    return {"network": learner.network.state_dict(), "learner": own} | ({"modules": modules} if modules else {})


def switches(learner: Learner) -> dict[str, Any]:
    """What a `state_dict` leaves out: which weights are frozen, and such attributes as a backbone's active branch."""
    modules = learner.modules()
    frozen = [name for name, weight in modules.named_parameters() if not weight.requires_grad]
    attributes = {name: its for name, each in modules.named_modules() if (its := _plain_attributes(each))}
    return {"frozen": frozen, "attributes": attributes}


def load_state(learner: Learner, state: Mapping[str, Any]) -> None:
    own = state.get("modules", {})
    if absent := [name for name in own if not isinstance(getattr(learner, name, None), nn.Module)]:
        raise UserError(f"self.{absent[0]} is a module, so `setup` or `build` must make it. {_ADVICE}")
    try:
        for module, weights in [(learner.network, state["network"]), *((getattr(learner, k), own[k]) for k in own)]:
            module.load_state_dict(weights)
    except RuntimeError as error:
        detail = " ".join(str(error).split())[:300]
        raise UserError(f"Its modules changed shape outside `build`, so they cannot be restored: {detail}") from None
    vars(learner).update(state["learner"])
    if kept := state.get("switches"):
        modules, frozen = learner.modules(), set(kept["frozen"])
        for name, weight in modules.named_parameters():
            weight.requires_grad_(name not in frozen)
        for name, module in modules.named_modules():
            vars(module).update(kept["attributes"].get(name, {}))
    learner.modules().eval()


def restored_learner(fresh: Learner, task: int, state: Mapping[str, Any]) -> Learner:
    for number in range(task + 1):
        fresh.shape_for(fresh.data.task(number))
        fresh.network.seen = fresh.task.seen
    load_state(fresh, state)
    return fresh


def check_restored(live: Learner, restored: Learner) -> None:
    """A model must be scored as it was trained."""
    ours, theirs = _responses(live), _responses(restored)
    for name, value in ours.items():
        if value.shape != theirs[name].shape or (value - theirs[name]).abs().max() > _TOLERANCE * value.abs().max():
            suspects = _differing_attributes(live, restored)
            cause = f" It lacks {some(suspects)}." if suspects else ""
            raise UserError(
                f"After task {live.task.number}, its checkpoint's {name} differ from the trained learner's."
                f"{cause} {_ADVICE}"
            )


@torch.no_grad()
def _responses(learner: Learner) -> dict[str, Tensor]:
    torch.manual_seed(0)
    learner.modules().eval()
    features = learner.features_of(learner.task.images[:PROBED_IMAGES])
    return {
        "features": features,
        "logits": learner.scored_logits(features),
        "class scores": learner.class_scores(features),
    }


def _public(module: nn.Module) -> dict[str, Any]:
    return {key: value for key, value in vars(module).items() if not key.startswith("_") and key != "training"}


def _plain_attributes(module: nn.Module) -> dict[str, Any]:
    def is_plain(value: Any) -> bool:
        return all(map(is_plain, value)) if type(value) in (list, tuple) else type(value) in (bool, int, float, str)

    return {key: value for key, value in _public(module).items() if is_plain(value)}


def _differing_attributes(live: Learner, restored: Learner) -> list[str]:
    theirs = dict(restored.modules().named_modules())
    return [
        f"{name}.{key}".replace("own_", "self.", 1)
        for name, module in live.modules().named_modules()
        for key, value in _public(module).items()
        if " at 0x" not in repr(value) and repr(value) != repr(getattr(theirs.get(name), key, None))
    ]


def check_restorable(value: Any, name: str, live: Collection[int]) -> None:
    """Refuse a learner's state that would come back as something else. `live` has the network's storage addresses."""
    if isinstance(value, torch.Tensor):
        if isinstance(value, torch.nn.Parameter) or (value.numel() and value.untyped_storage().data_ptr() in live):
            raise UserError(
                f"{name} is a parameter, or shares memory with the network, but a checkpoint gives back a plain copy. "
                "Keep .detach().clone() for a snapshot, and read live weights from self.network each time."
            )
    elif type(value) in (list, tuple, dict, OrderedDict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            check_restorable(key, f"A key of {name}", live)
            check_restorable(item, f"{name}[{key!r}]", live)
    elif not isinstance(value, bool | int | float | str | np.generic | np.ndarray | None):
        raise UserError(
            f"{name} is a {type(value).__name__}, which a checkpoint cannot hold. A learner's state is made of "
            "tensors, arrays, numbers and text, in plain lists and dicts, and of modules that are its own attributes."
        )
