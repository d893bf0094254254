"""From an entry to the method that it names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import Field

from tood_bench.calibrators import Calibrator
from tood_bench.errors import Problems, UserError, located
from tood_bench.registry import Method, Registry
from tood_bench.scoring.tuning import Tuning
from tood_bench.settings import Settings
from tood_bench.suite.entries import SuiteEntry, variants


@dataclass(frozen=True)
class ConfiguredMethod:
    """A method with its settings."""

    where: str
    method: Method
    settings: Any
    label: str | None = None
    candidates: tuple[Any, ...] = ()
    """For one that is tuned, the settings to choose from."""

    def identity(self) -> list[Any]:
        settings = [each.changed() for each in self.candidates] if self.candidates else self.settings.changed()
        return [self.method.name, self.method.version, settings]

    def recorded(self, prefix: str) -> dict[str, Any]:
        """Its settings, as results show them. A tuned one has a list for each setting that is to be chosen."""
        flat = self.settings.flat(prefix)
        if not self.candidates:
            return flat
        lists = {f"{prefix}.{key}": values for key, values in self.tuned_values().items()}
        return flat | lists | {f"{prefix}.tune": True}

    def tuned_values(self) -> dict[str, list[Any]]:
        dumped = [each.model_dump(mode="json") for each in self.candidates]
        values = {key: list({repr(each[key]): each[key] for each in dumped}.values()) for key in dumped[0]}
        return {key: its for key, its in values.items() if len(its) > 1}

    def each_candidate(self) -> list[ConfiguredMethod]:
        """Itself, if it is not tuned."""
        return [replace(self, settings=each, candidates=()) for each in self.candidates] or [self]

    def tuning(self) -> Tuning:
        return Tuning([each.calibrator() for each in self.each_candidate()], list(self.tuned_values()))

    def calibrator(self) -> Calibrator:
        return self.method.load()(**self.settings.model_dump())


def configured(
    registry: Registry, entry: SuiteEntry, *, can_sweep: bool = False, can_tune: bool = False
) -> list[ConfiguredMethod]:
    """The method that an entry names, once for each variant of its settings."""
    with located(entry.where):
        method = registry.find(entry.name)
    own = {key: entry.pop(key) for key in entry_keys(method, can_tune=can_tune)}
    marks = _Marks.parse({key: value for key, value in own.items() if value is not None}, entry.where)
    given = variants(method.settings, entry.values, entry.where) if can_sweep else [entry.values]
    parsed = [method.settings.parse({**values, **method.preset}, entry.where, method.name) for values in given]
    if not marks.tune:
        return [ConfiguredMethod(entry.where, method, settings, marks.label) for settings in parsed]
    if all(each == parsed[0] for each in parsed):
        raise UserError(f"{entry.where} has nothing to tune. Give a setting a list of values, as in margin: [0, 1].")
    return [ConfiguredMethod(entry.where, method, parsed[0], marks.label, tuple(parsed))]


def labels_of(learner: ConfiguredMethod, calibrator: ConfiguredMethod) -> dict[str, str]:
    return {key: each.label for key, each in (("learner", learner), ("calibrator", calibrator)) if each.label}


def entry_keys(method: Method, *, can_tune: bool) -> list[str]:
    """What an entry can say besides the method's settings, whose names come first."""
    return [key for key in ("label", *(["tune"] if can_tune else [])) if key not in method.settings.model_fields]


class _Marks(Settings):
    label: str | None = Field(None, min_length=1, max_length=80, coerce_numbers_to_str=True)
    tune: bool = False


def swept(
    registry: Registry, entries: Sequence[SuiteEntry], problems: Problems, *, can_tune: bool = False
) -> list[ConfiguredMethod]:
    """Every variant of every entry. One entry's mistake does not hide another's."""
    found = []
    for entry in entries:
        with problems.noted():
            found += configured(registry, entry, can_sweep=True, can_tune=can_tune)
    return found
