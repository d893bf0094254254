"""A suite's entries with `--set` applied, and nothing validated yet. Each kind of suite describes its `Shape`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tood_bench.errors import UserError, located, suggestion
from tood_bench.registry import Registry
from tood_bench.settings import Settings, plain, spelled
from tood_bench.suite.entries import SuiteEntry, as_list, as_mapping, read_entries
from tood_bench.suite.methods import entry_keys
from tood_bench.suite.overrides import Override, replaced, targets


@dataclass(frozen=True)
class Shape:
    defaults: Mapping[str, Any]
    lists: Mapping[str, Registry | Callable[[SuiteEntry], type[Settings]]]
    """The keys that hold entries, each with what knows an entry's settings."""
    trained: str
    """The list whose entries may have a `training` of their own."""
    scoped: Collection[str] = ()
    """Further keys of which those entries may have their own."""
    unnamed: Collection[str] = ()
    """The lists whose entries are settings alone."""
    single: Collection[str] = ()
    """The lists that take one entry."""

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys([*self.lists, "training", *self.defaults]))


class TrainingLayer(NamedTuple):
    where: str
    values: dict[str, Any]


class Scope(NamedTuple):
    """An entry of the trained list, with what holds for it."""

    entry: SuiteEntry
    training: list[TrainingLayer]
    """The suite's, its own, and that of `--set`. Later ones win."""
    values: dict[str, Any]
    """The scoped keys."""


class Draft:
    """`values` has each key of the suite: as entries if it is a list, and otherwise as written."""

    def __init__(self, shape: Shape, document: Mapping[str, Any], overrides: Sequence[Override]) -> None:
        self.shape = shape
        keyed = [(self._top_key(leaf), leaf) for override in overrides for leaf in override.leaves()]
        self._whole = [(key, override.value) for key, override in keyed if len(override.keys) == 1]
        self._written = {**shape.defaults, **known_keys(document, shape.keys)}
        self.values = {key: self._read(key, self._written.get(key), key) for key in shape.keys}
        self.scopes = [self._scope(entry) for entry in self.values[shape.trained]]
        for key, override in keyed:
            if len(override.keys) > 1:
                self._set(key, override)

    def _top_key(self, override: Override) -> str:
        if (key := spelled(override.keys[0], self.shape.keys)) not in self.shape.keys:
            raise UserError(f"{override.written} matches nothing. {suggestion(key, ('name', *self.shape.keys))}")
        return key

    def _read(self, key: str, value: Any, where: str) -> Any:
        is_named = key in self.shape.lists and key not in self.shape.unnamed
        for given in (given for its, given in self._whole if its == key):
            value = replaced(value, given) if is_named else given
        if key not in self.shape.lists:
            return value
        if is_named:
            entries = read_entries(value, where)
        else:
            items = as_list(value) or [{}]
            places = [f"{where}[{number}]" for number in range(len(items))] if len(items) > 1 else [where]
            entries = [SuiteEntry(at, "", as_mapping(item, at)) for at, item in zip(places, items, strict=True)]
        if key in self.shape.single:
            if len(entries) > 1:
                raise UserError(f"{key} takes one entry. Run a suite for each {key}.")
            entries[0].where = where
        return entries

    def _scope(self, entry: SuiteEntry) -> Scope:
        layers = {"training": self.values["training"], f"{entry.where}.training": entry.pop("training")}
        training = [TrainingLayer(where, as_mapping(values, where)) for where, values in layers.items()]
        values = {}
        for key in self.shape.scoped:
            own = entry.pop(key)
            written, where = (self._written[key], key) if own is None else (own, f"{entry.where}.{key}")
            values[key] = self._read(key, written, where)
        return Scope(entry, [*training, TrainingLayer("--set training", {})], values)

    def _set(self, key: str, override: Override) -> None:
        meant, keys = self.values[self.shape.trained], override.keys
        if key == self.shape.trained:
            meant, keys = targets(meant, override)
        if plain(keys[0]) == "training" and len(keys) > 1:
            for values in (scope.training[-1].values for scope in self.scopes if scope.entry in meant):
                values[spelled(".".join(keys[1:]), values)] = override.value
        elif key not in self.shape.lists:
            raise UserError(f"{override.written} matches nothing: {key} has no settings.")
        else:
            lists = [scope.values[key] for scope in self.scopes] if key in self.shape.scoped else [self.values[key]]
            # A position counts within each list. A name need be in only one of them.
            for entries in lists if override.keys[1].isdecimal() else [[entry for each in lists for entry in each]]:
                self._set_on_entries(key, entries, override)

    def _set_on_entries(self, key: str, entries: Sequence[SuiteEntry], override: Override) -> None:
        """Give the value to every meant entry that has such a setting."""
        meant, keys = targets(entries, override)
        setting, fields = ".".join(keys), [self._fields(key, entry) for entry in meant]
        having = [entry for entry, its in zip(meant, fields, strict=True) if spelled(setting, its) in its]
        if not having:
            hint = suggestion(setting, {name for its in fields for name in its})
            raise UserError(f'{override.written} matches nothing: "{setting}" is no setting there. {hint}')
        for entry in having:
            is_sets = plain(setting) in ("near", "far")
            entry.put(setting, replaced(entry.pop(setting), override.value) if is_sets else override.value)

    def _fields(self, key: str, entry: SuiteEntry) -> Collection[str]:
        knows = self.shape.lists[key]
        if not isinstance(knows, Registry):
            return knows(entry).model_fields
        with located(entry.where):
            method = knows.find(entry.name)
        return [*method.settings.model_fields, *entry_keys(method, can_tune=key == "calibrators")]


def known_keys(document: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    """The document with its top keys in their usual spelling. Keys that start with `_` may hold YAML anchors."""
    respelled = {spelled(key, keys): value for key, value in document.items() if not key.startswith("_")}
    if unknown := [key for key in respelled if key not in keys]:
        raise UserError("\n".join(f'"{key}" is not a key of a suite. {suggestion(key, keys)}' for key in unknown))
    return respelled
