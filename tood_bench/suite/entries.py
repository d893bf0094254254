"""The parts that every kind of suite is written in: named entries, seeds, and `--set`."""

import itertools
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, get_args, get_origin

from tood_bench.errors import UserError, suggestion
from tood_bench.settings import Settings, plain, spelled
from tood_bench.suite.document import parse_yaml

MOST_VARIANTS = 1_000


@dataclass
class Entry:
    """A name with its settings, as written."""

    where: str
    name: str
    values: dict[str, Any]

    def put(self, key: str, value: Any) -> None:
        """Set a value, however the suite spelled its key."""
        self.values[spelled(key, self.values)] = value

    def pop(self, key: str) -> Any:
        return self.values.pop(spelled(key, self.values), None)


@dataclass(frozen=True)
class Override:
    """One `--set KEY=VALUE`."""

    written: str
    keys: tuple[str, ...]
    value: Any

    @classmethod
    def parse(cls, written: str) -> "Override":
        key, equals, value = written.partition("=")
        keys = tuple(part for part in re.split(r"[.\[\]]", key.strip()) if part)
        if not equals or not keys or not value.strip():
            raise UserError(f'--set {written} should be KEY=VALUE, such as "training.epochs=1".')
        with located(f"--set {written[:80]}"):
            return cls(f"--set {key.strip()}", keys, parse_yaml(value))

    def leaves(self) -> Iterator["Override"]:
        """`training={lr: 1}` is `training.lr=1`. A mapping with a name is an entry, and stays whole."""
        if not isinstance(self.value, dict) or "name" in map(plain, self.value):
            yield self
            return
        for key, value in self.value.items():
            yield from Override(self.written, (*self.keys, key), value).leaves()


class Problems:
    """Gathers mistakes, so that a user learns of all of them at once."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    @contextmanager
    def noted(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.messages += str(error).splitlines()

    def raise_any(self) -> None:
        if self.messages:
            raise UserError("\n".join(dict.fromkeys(self.messages)))


@contextmanager
def located(where: str) -> Iterator[None]:
    """Say on each line of a mistake where it is."""
    try:
        yield
    except UserError as error:
        raise UserError("\n".join(f"{where}: {line}" for line in str(error).splitlines())) from error.__cause__


def known_keys(document: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    """The document with its top keys in their usual spelling. Keys that start with `_` may hold YAML anchors."""
    respelled = {spelled(key, keys): value for key, value in document.items() if not key.startswith("_")}
    if unknown := [key for key in respelled if key not in keys]:
        raise UserError("\n".join(f'"{key}" is not a key of a suite. {suggestion(key, keys)}' for key in unknown))
    return respelled


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def as_mapping(value: Any, where: str) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        raise UserError(f"{where} should be a mapping of settings, not {str(value)[:60]}.")
    return dict(value or {})


def read_entry(written: Any, where: str) -> Entry:
    entry = Entry(where, "", dict(written) if isinstance(written, dict) else {"name": written})
    name = entry.pop("name")
    if not isinstance(name, str) or not name.strip():
        raise UserError(f"{where} should be a name, or a mapping with name and its settings.")
    entry.name = name.strip()
    return entry


def read_entries(written: Any, key: str) -> list[Entry]:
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


def replaced(before: Any, value: Any) -> list[Any]:
    """A list given by `--set`. A bare name keeps the settings that the suite has under that name."""

    def name_of(item: Any) -> str:
        return plain(str(item.get(spelled("name", item), "") if isinstance(item, dict) else item))

    chosen = []
    for item in as_list(value):
        same = [old for old in as_list(before) if isinstance(item, str) and name_of(old) == plain(item)]
        chosen += same or [item]
    return chosen


def targets(entries: Sequence[Entry], override: Override) -> tuple[list[Entry], tuple[str, ...]]:
    """The entries that an override means, and the rest of its key: `learners.der.alpha` means `der` alone."""
    first, *rest = override.keys[1:]
    chosen = [
        entry for number, entry in enumerate(entries) if first == str(number) or plain(first) == plain(entry.name)
    ]
    if rest and chosen:
        return chosen, tuple(rest)
    if rest and plain(first) != "training":
        names = [entry.name.lower() for entry in entries]
        raise UserError(f'{override.written} matches nothing: the suite has no "{first}". {suggestion(first, names)}')
    return list(entries), override.keys[1:]


def set_on_entries(entries: Sequence[Entry], override: Override, fields: Callable[[Entry], Collection[str]]) -> None:
    """Give the value to every meant entry that has such a setting."""
    chosen, keys = targets(entries, override)
    key = ".".join(keys)
    having = [entry for entry in chosen if spelled(key, fields(entry)) in fields(entry)]
    if not having:
        known = {name for entry in chosen for name in fields(entry)}
        raise UserError(f'{override.written} matches nothing: "{key}" is no setting there. {suggestion(key, known)}')
    for entry in having:
        is_sets = plain(key) in ("near", "far")
        entry.put(key, replaced(entry.pop(key), override.value) if is_sets else override.value)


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
