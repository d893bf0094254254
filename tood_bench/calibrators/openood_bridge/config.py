"""The configuration that an OpenOOD postprocessor is built from."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from tood_bench.calibrators.openood_bridge.package import openood_module
from tood_bench.errors import UserError, suggestion
from tood_bench.settings import plain, spelled

DATASET = "tood_bench"


class Arguments:
    """The user's arguments over OpenOOD's defaults. Its own config reads a missing one as None, and ignores typos."""

    def __init__(self, postprocessor: str, given: Mapping[str, Any]) -> None:
        self._values = {plain(key): value for key, value in (*_defaults(postprocessor).items(), *given.items())}
        self._given = list(given)
        self._read: set[str] = set()

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_"):
            raise AttributeError(key)
        if plain(key) not in self._values:
            raise UserError(f"OpenOOD's configs folder gives no default for {key}, so set it: args: {{{key}: ...}}.")
        self._read.add(key)
        return self._values[plain(key)]

    def refuse_unread(self) -> None:
        for key in self._given:
            if spelled(key, self._read) not in self._read:
                raise UserError(f"args.{key} is not an argument of this postprocessor. {suggestion(key, self._read)}")


def configuration(name: str, arguments: Arguments, classes: int, input_std: list[float]) -> Any:
    # Postprocessors look these two up by the data set's name, and no name of theirs is right mid-stream.
    openood_module("postprocessors.info").num_classes_dict[DATASET] = classes
    openood_module("preprocessors.transform").normalization_dict[DATASET] = [None, input_std]
    return openood_module("utils.config").Config(
        dataset={"name": DATASET, "num_classes": classes},
        postprocessor={"name": name, "APS_mode": False, "postprocessor_args": arguments},
    )


def _defaults(postprocessor: str) -> dict[str, Any]:
    """A checkout of OpenOOD has them beside the package. An installed copy has none."""
    path = Path(openood_module().__file__).parents[1] / "configs" / "postprocessors" / f"{postprocessor}.yml"
    if not path.is_file():
        return {}
    return yaml.safe_load(path.read_bytes())["postprocessor"].get("postprocessor_args") or {}
