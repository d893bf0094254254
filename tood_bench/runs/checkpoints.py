"""Checkpoints as safetensors files: arrays, with their nesting in JSON. Loading one never runs code."""

import hashlib
import json
from collections.abc import Mapping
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
    write_atomically(path, checkpoint_bytes(state))


def checkpoint_bytes(state: Mapping[str, Any]) -> bytes:
    tensors: dict[str, torch.Tensor] = {}
    layout = json.dumps(_flattened(state, tensors, "state"))
    metadata = {"format": FORMAT, "layout": layout, "checksum": _checksum(layout, tensors)}
    # safetensors refuses tensors that share memory.
    apart = {name: each.clone(memory_format=torch.contiguous_format) for name, each in tensors.items()}
    return safetensors.torch.save(apart, metadata)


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


def _checksum(layout: str, tensors: Mapping[str, torch.Tensor]) -> str:
    hashed = hashlib.sha256(layout.encode())
    for name in sorted(tensors):
        flat = tensors[name].as_strided([tensors[name].numel()], [1])  # One entry is contiguous at any stride.
        hashed.update(flat.view(torch.uint8).numpy().data)
    return hashed.hexdigest()[:16]


def _flattened(value: Any, tensors: dict[str, torch.Tensor], name: str) -> Any:
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, torch.Tensor | np.ndarray):
        key = f"{len(tensors)}:{name}"
        tensor = torch.from_numpy(value.copy()) if isinstance(value, np.ndarray) else value.detach().cpu()
        tensors[key] = tensor.contiguous()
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
