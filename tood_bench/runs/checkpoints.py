"""Checkpoints as safetensors files: arrays, with their nesting in JSON. Loading one never runs code."""

import hashlib
import json
from collections import OrderedDict
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from tood_bench.errors import UserError
from tood_bench.files import write_atomically

FORMAT = "2"
_READABLE = ("1", FORMAT)


class DamagedCheckpoint(Exception):
    pass


def save_checkpoint(path: Path, state: Mapping[str, Any]) -> None:
    tensors: dict[str, torch.Tensor] = {}
    layout = json.dumps(_flattened(state, tensors, "state"))
    metadata = {"format": FORMAT, "layout": layout, "checksum": _checksum(layout, tensors)}
    write_atomically(path, safetensors.torch.save(tensors, metadata))


def read_checkpoint(path: Path, device: torch.device) -> dict[str, Any]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - it is no dict
    except safetensors.SafetensorError as error:
        raise DamagedCheckpoint(f"{path} is damaged") from error
    if metadata.get("format", FORMAT) not in _READABLE:
        raise UserError(f"{path} was written by a newer tood-bench. Upgrade tood-bench to open it.")
    if metadata.get("checksum") != _checksum(metadata.get("layout", ""), tensors):
        raise DamagedCheckpoint(f"{path} is damaged")
    return _restored(json.loads(metadata["layout"]), tensors, device)


def state_digest(state: Mapping[str, Any]) -> str:
    tensors: dict[str, torch.Tensor] = {}
    return _checksum(json.dumps(_flattened(state, tensors, "state")), tensors)


def state_bytes(state: Mapping[str, Any]) -> int:
    tensors: dict[str, torch.Tensor] = {}
    _flattened(state, tensors, "state")
    return sum(tensor.nbytes for tensor in tensors.values())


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
            "tensors, arrays, numbers and text, in plain lists and dicts. "
            "For a copy of the network, set distils = True and use self.teacher."
        )


def _checksum(layout: str, tensors: Mapping[str, torch.Tensor]) -> str:
    hashed = hashlib.sha256(layout.encode())
    for name in sorted(tensors):
        hashed.update(tensors[name].reshape(-1).view(torch.uint8).numpy().data)
    return hashed.hexdigest()[:16]


def _flattened(value: Any, tensors: dict[str, torch.Tensor], name: str) -> Any:
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, torch.Tensor | np.ndarray):
        key = f"{len(tensors)}:{name}"
        tensor = torch.from_numpy(value.copy()) if isinstance(value, np.ndarray) else value.detach().cpu()
        tensors[key] = tensor.clone(memory_format=torch.contiguous_format)
        return {"array" if isinstance(value, np.ndarray) else "tensor": key}
    if type(value) in (list, tuple):
        return {type(value).__name__: [_flattened(item, tensors, f"{name}.{at}") for at, item in enumerate(value)]}
    return {"dict": [_flattened(pair, tensors, f"{name}.{pair[0]}") for pair in value.items()]}


def _restored(layout: Any, tensors: Mapping[str, torch.Tensor], device: torch.device) -> Any:
    if not isinstance(layout, dict):
        return layout
    ((kind, content),) = layout.items()
    if kind == "tensor":
        return tensors[content].to(device, copy=True)
    if kind == "array":
        return tensors[content].numpy().copy()
    return {"list": list, "tuple": tuple, "dict": dict}[kind](_restored(item, tensors, device) for item in content)
