"""Finds a suite and reads its YAML, strictly."""

import re
from pathlib import Path
from typing import Any

import yaml

from tood_bench.errors import UserError, suggestion
from tood_bench.settings import plain, spelled

LARGEST_SUITE_BYTES = 2**18
MOST_VALUES = 100_000
DEEPEST_NESTING = 20


def bundled_suites() -> dict[str, Path]:
    """A wheel holds them beside this file, and a checkout at its top."""
    here = Path(__file__).parent
    folder = here / "bundled" if (here / "bundled").is_dir() else here.parents[1] / "suites"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def find_suite(written: str) -> Path:
    if Path(written).is_file():
        return Path(written)
    bundled = bundled_suites()
    if (name := spelled(written, bundled)) in bundled:
        return bundled[name]
    raise UserError(f'"{written}" is neither a file nor a bundled suite. {suggestion(Path(written).stem, bundled)}')


def read_document(path: Path) -> dict[str, Any]:
    if path.stat().st_size > LARGEST_SUITE_BYTES:
        raise UserError(f"It is too large for a suite: the limit is {LARGEST_SUITE_BYTES // 1024} KiB.")
    document = parse_yaml(path.read_bytes())
    if not isinstance(document, dict):
        raise UserError("A suite is a YAML mapping with keys such as datasets and learners.")
    return document


def parse_yaml(text: str | bytes) -> Any:
    try:
        return _copied(yaml.load(text, _Loader), 0, [MOST_VALUES])
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        hint = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        raise UserError(f"{place}{error.problem}.{hint}") from None
    except yaml.reader.ReaderError as error:
        raise UserError(f"It is not UTF-8 text: {error.reason} at position {error.position}.") from None
    except ValueError as error:
        raise UserError(str(error)) from None


class _Loader(yaml.SafeLoader):
    """YAML 1.2's numbers, in which 010 is ten and 1e-3 is no string, and no key twice."""

    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        _check_depth(self.depth)
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        lines: dict[str, int] = {}
        for key, _ in node.value:
            name = plain(key.value) if isinstance(key, yaml.ScalarNode) else str(id(key))
            if name in lines:
                problem = f'"{key.value}" is given twice, first on line {lines[name]}'
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            lines[name] = key.start_mark.line + 1
        return node

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        super().flatten_mapping(node)
        _check_count(MOST_VALUES - len(node.value))


_TAG = "tag:yaml.org,2002:"
_Loader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag.removeprefix(_TAG) in ("bool", "null", "merge")]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
_Loader.add_implicit_resolver(f"{_TAG}int", re.compile(r"[-+]?\d+(_\d{3})*$"), list("-+0123456789"))
_Loader.add_implicit_resolver(
    f"{_TAG}float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"), list("-+.0123456789")
)
_Loader.add_constructor(f"{_TAG}int", lambda _, node: int(node.value))


def _copied(value: Any, depth: int, budget: list[int]) -> Any:
    """With every alias expanded, so that changing one entry changes no other."""
    budget[0] -= 1
    _check_depth(depth)
    _check_count(budget[0])
    if isinstance(value, dict):
        return {str(key): _copied(item, depth + 1, budget) for key, item in value.items()}
    if isinstance(value, list):
        return [_copied(item, depth + 1, budget) for item in value]
    return value


def _check_depth(depth: int) -> None:
    if depth > DEEPEST_NESTING:
        raise UserError(f"It is nested more than {DEEPEST_NESTING} deep.")


def _check_count(left: int) -> None:
    if left < 0:
        raise UserError(f"It holds more than {MOST_VALUES:,} values.")
