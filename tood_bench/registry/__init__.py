"""Finds calibrators, learners and backbones by name: built in, installed, or in a user's own module."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tood_bench.errors import UserError, suggestion
from tood_bench.registry.source import source_version
from tood_bench.settings import Settings, spelled


@dataclass(frozen=True)
class Builtin:
    target: str
    """`module:Class`, imported only when it is needed."""
    title: str
    """Its name in tables and figures."""
    settings: type[Settings] | None = None
    """Given apart from the class where its module imports torch, so that reading a suite stays quick."""
    version: int = 1
    """Raise it whenever the method's results change: stored ones then count as outdated."""


@dataclass(frozen=True)
class Method:
    registry: Registry = field(repr=False, compare=False)
    name: str
    target: str
    settings: type[Settings]
    version: str
    preset: Mapping[str, str] = field(default_factory=dict)
    """Settings that the name itself gives, as `timm:resnet50` gives the model."""

    @property
    def is_builtin(self) -> bool:
        return self.version.isdecimal()

    def load(self) -> Any:
        return _load(self.target)


@dataclass(frozen=True)
class Registry:
    kind: str
    base: str
    """`module:Class` of the class that users' methods extend."""
    builtins: Mapping[str, Builtin]
    families: Mapping[str, tuple[Builtin, str]] = field(default_factory=dict)
    """For names like `family:member`: the method, and its setting that takes the member."""
    aliases: Mapping[str, str] = field(default_factory=dict)

    def names(self) -> list[str]:
        return [*self.builtins, *(name for name in self._installed() if name not in self.builtins)]

    @property
    def titles(self) -> dict[str, str]:
        """In the order of tables."""
        return {name: builtin.title for name, builtin in self.builtins.items()}

    def find(self, written: str) -> Method:
        family, colon, member = written.strip().partition(":")
        if colon and family.lower() in self.families:
            builtin, setting = self.families[family.lower()]
            return self._builtin(f"{family.lower()}:{member}", builtin, {setting: member})
        if colon:
            return self._users(written.strip(), written.strip())
        name = spelled(written, [*self.builtins, *self.aliases])
        name = self.aliases.get(name, name)
        if name in self.builtins:
            return self._builtin(name, self.builtins[name], {})
        installed = self._installed()
        if (name := spelled(written, installed)) in installed:
            return self._users(name, installed[name])
        raise UserError(f'"{written}" is not a {self.kind}. {suggestion(written, self.names())}')

    def _builtin(self, name: str, builtin: Builtin, preset: Mapping[str, str]) -> Method:
        settings = builtin.settings or _load(builtin.target).Settings
        return Method(self, name, builtin.target, settings, str(builtin.version), preset)

    def _installed(self) -> dict[str, str]:
        from importlib.metadata import entry_points

        return {point.name: point.value for point in entry_points(group=f"tood_bench.{self.kind}s")}

    def _users(self, name: str, target: str) -> Method:
        try:
            found = _load(target)
        except Exception as error:
            raise UserError(f'The {self.kind} "{name}" cannot be loaded: {type(error).__name__}: {error}') from error
        if not (isinstance(found, type) and issubclass(found, _load(self.base))):
            raise UserError(f'"{name}" is not a {self.kind}: it must extend {self.base.replace(":", ".")}.')
        return Method(self, name, target, _load(target).Settings, source_version(target.partition(":")[0]))


def _load(target: str) -> Any:
    module, _, attribute = target.partition(":")
    return getattr(importlib.import_module(module), attribute)
