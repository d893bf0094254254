"""One `--set KEY=VALUE`, and the entries that it means."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tood_bench.errors import UserError, located, suggestion
from tood_bench.settings import plain, spelled
from tood_bench.suite.document import parse_yaml
from tood_bench.suite.entries import SuiteEntry, as_list

Overrides = Mapping[str, Any] | Sequence[str]
"""As `--set` takes them or, from Python, a value for each dotted key."""


@dataclass(frozen=True)
class Override:
    written: str
    keys: tuple[str, ...]
    value: Any

    @classmethod
    def parse(cls, written: str) -> Override:
        key, equals, value = written.partition("=")
        keys = tuple(part for part in re.split(r"[.\[\]]", key.strip()) if part)
        if not equals or not keys or not value.strip():
            raise UserError(f'--set {written} should be KEY=VALUE, such as "training.epochs=1".')
        with located(f"--set {written[:80]}"):
            return cls(f"--set {key.strip()}", keys, parse_yaml(value))

    @staticmethod
    def texts(given: Overrides) -> list[str]:
        if isinstance(given, Mapping):
            return [f"{key}={json.dumps(value, default=_for_json, ensure_ascii=False)}" for key, value in given.items()]
        return [given] if isinstance(given, str) else list(given)

    def leaves(self) -> Iterator[Override]:
        """`training={lr: 1}` is `training.lr=1`. A mapping with a name is an entry, and stays whole."""
        if not isinstance(self.value, dict) or "name" in map(plain, self.value):
            yield self
            return
        for key, value in self.value.items():
            yield from Override(self.written, (*self.keys, key), value).leaves()


def replaced(before: Any, value: Any) -> list[Any]:
    """A list given by `--set`. A bare name keeps the settings that the suite has under that name."""

    def name_of(item: Any) -> str:
        return plain(str(item.get(spelled("name", item), "") if isinstance(item, dict) else item))

    chosen = []
    for item in as_list(value):
        same = [old for old in as_list(before) if isinstance(item, str) and name_of(old) == plain(item)]
        chosen += same or [item]
    return chosen


def targets(entries: Sequence[SuiteEntry], override: Override) -> tuple[list[SuiteEntry], tuple[str, ...]]:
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


def _for_json(value: Any) -> Any:
    """Arrays and ranges become lists, and paths text."""
    return value.tolist() if hasattr(value, "tolist") else list(value) if isinstance(value, range) else str(value)
