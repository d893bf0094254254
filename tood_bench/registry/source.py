"""The version of a user's method, taken from its code, so that an edit outdates its results."""

import ast
import importlib.util
import sys
import sysconfig
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from tood_bench.settings import digest

_LIBRARIES = {"site-packages", "dist-packages"}


def find_modules_in(*folders: Path) -> None:
    """Let `my_module:MyMethod` name a file there. They come last, so that no stray file shadows a library."""
    sys.path += [str(folder) for folder in dict.fromkeys(folders) if str(folder) not in sys.path]


def is_edited(module: str, version: str) -> bool:
    """Whether a user's module can be found, and no longer has that version. None of its code is run."""
    try:
        return version.startswith("source-") and _locate(module) is not None and source_version(module) != version
    except SyntaxError:
        return True


def source_version(module: str) -> str:
    """A hash of the module and of the user's own modules that it imports. Comments and layout do not count."""
    package = module.partition(".")[0]
    sources: dict[str, str] = {}
    waiting, met = [module], {module}
    while waiting:
        name = waiting.pop()
        spec = _locate(name)
        if spec is None or not spec.origin or not spec.origin.endswith(".py"):
            continue
        path = Path(spec.origin)
        if name.partition(".")[0] != package and _is_library(name, path):
            continue
        tree = ast.parse(path.read_bytes())
        sources[name] = ast.unparse(tree)
        imported = set(_imports(tree, spec.parent or "")) - met
        waiting += imported
        met |= imported
    return f"source-{digest(sources)}"


def _locate(name: str) -> ModuleSpec | None:
    """Find a module without running it, or its parents."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    parent = name.rpartition(".")[0]
    if not parent:
        return importlib.util.find_spec(name)
    folders = getattr(_locate(parent), "submodule_search_locations", None)
    return PathFinder.find_spec(name, list(folders)) if folders else None


def _is_library(name: str, path: Path) -> bool:
    ours = name.partition(".")[0] == "tood_bench"
    return ours or bool(_LIBRARIES & set(path.parts)) or path.is_relative_to(sysconfig.get_path("stdlib"))


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            origin = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield origin
            yield from (f"{origin}.{alias.name}" for alias in node.names)
