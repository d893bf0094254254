"""From an entry to the method that it names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tood_bench.calibrators import Calibrator
from tood_bench.errors import Problems, located
from tood_bench.registry import Method, Registry
from tood_bench.suite.entries import SuiteEntry, variants


@dataclass(frozen=True)
class ConfiguredMethod:
    """A method with its settings."""

    where: str
    method: Method
    settings: Any

    def identity(self) -> list[Any]:
        return [self.method.name, self.method.version, self.settings.changed()]

    def calibrator(self) -> Calibrator:
        return self.method.load()(**self.settings.model_dump())


def configured(registry: Registry, entry: SuiteEntry, *, can_sweep: bool = False) -> list[ConfiguredMethod]:
    """The method that an entry names, once for each variant of its settings."""
    with located(entry.where):
        method = registry.find(entry.name)
    given = variants(method.settings, entry.values, entry.where) if can_sweep else [entry.values]
    parsed = (method.settings.parse({**values, **method.preset}, entry.where, method.name) for values in given)
    return [ConfiguredMethod(entry.where, method, settings) for settings in parsed]


def swept(registry: Registry, entries: Sequence[SuiteEntry], problems: Problems) -> list[ConfiguredMethod]:
    """Every variant of every entry. One entry's mistake does not hide another's."""
    found = []
    for entry in entries:
        with problems.noted():
            found += configured(registry, entry, can_sweep=True)
    return found
