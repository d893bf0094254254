"""The parts that every kind of suite is written in: named entries, sweeps and seeds."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_args, get_origin

from tood_bench.errors import UserError
from tood_bench.settings import Settings, spelled

MOST_VARIANTS = 1_000


@dataclass
class SuiteEntry:
    """A name with its settings, as written."""

    where: str
    name: str
    values: dict[str, Any]

    def put(self, key: str, value: Any) -> None:
        """Set a value, however the suite spelled its key."""
        self.values[spelled(key, self.values)] = value

    def pop(self, key: str) -> Any:
        return self.values.pop(spelled(key, self.values), None)


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def as_mapping(value: Any, where: str) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        raise UserError(f"{where} should be a mapping of settings, not {str(value)[:60]}.")
    return dict(value or {})


def read_entry(written: Any, where: str) -> SuiteEntry:
    entry = SuiteEntry(where, "", dict(written) if isinstance(written, dict) else {"name": written})
    name = entry.pop("name")
    if not isinstance(name, str) or not name.strip():
        raise UserError(f"{where} should be a name, or a mapping with name and its settings.")
    entry.name = name.strip()
    return entry


def read_entries(written: Any, key: str) -> list[SuiteEntry]:
    if not (items := as_list(written)):
        raise UserError(f"{key} is missing or empty.")
    return [read_entry(item, f"{key}[{number}]") for number, item in enumerate(items)]


def read_seeds(written: Any) -> list[int]:
    seeds = as_list(written)
    if not seeds or not all(type(seed) is int and 0 <= seed < 2**32 for seed in seeds):
        raise UserError(
            f"seeds should be a list of whole numbers from 0 up, such as [1, 2, 3], not {str(written)[:60]}."
        )
    if len(set(seeds)) < len(seeds):
        raise UserError("seeds names a seed twice.")
    return seeds


def variants(kind: type[Settings], values: Mapping[str, Any], where: str) -> list[dict[str, Any]]:
    """One mapping for each combination, where a setting that takes one value was given a list."""
    choices = {}
    for key, value in values.items():
        field = kind.model_fields.get(spelled(key, kind.model_fields))
        is_sweep = isinstance(value, list) and field is not None and not _takes_list(field.annotation)
        choices[key] = value if is_sweep else [value]
        if not choices[key]:
            raise UserError(f"{where}.{key} is an empty list.")
    if math.prod(map(len, choices.values())) > MOST_VARIANTS:
        raise UserError(f"{where} expands into more than {MOST_VARIANTS:,} variants.")
    return [dict(zip(choices, combination, strict=True)) for combination in itertools.product(*choices.values())]


def _takes_list(annotation: Any) -> bool:
    return (get_origin(annotation) or annotation) in (list, tuple) or any(map(_takes_list, get_args(annotation)))
