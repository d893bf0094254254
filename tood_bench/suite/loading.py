"""From a suite's name and the command line's overrides to a plan."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from tood_bench.errors import UserError, suggestion
from tood_bench.records import Kind
from tood_bench.registry.source import find_modules_in
from tood_bench.settings import plain, spelled
from tood_bench.suite.continual import read_continual
from tood_bench.suite.document import find_suite, read_document
from tood_bench.suite.entries import Override, located
from tood_bench.suite.expansion import expand
from tood_bench.suite.jobs import Plan
from tood_bench.suite.regression import read_regression
from tood_bench.suite.regression_jobs import expand_regression


def load_plan(suite: str, settings: Sequence[str] = (), data_root: Path = Path("data")) -> Plan:
    path = find_suite(suite)
    overrides = [Override.parse(setting) for setting in settings]
    folder = path.absolute().parent
    find_modules_in(folder, Path.cwd())
    with located(suite):
        document = read_document(path)
        name = _take(document, overrides, "name", path.stem)
        kind = spelled(_take(document, overrides, "kind", "continual"), get_args(Kind))
        if kind not in get_args(Kind):
            raise UserError(f'kind cannot be "{kind}". {suggestion(kind, get_args(Kind))}')
        if kind == "regression":
            return Plan(name, folder, expand_regression(read_regression(document, overrides, folder)))
        return Plan(name, folder, expand(read_continual(document, overrides), data_root, folder))


def _take(document: dict[str, Any], overrides: list[Override], key: str, default: str) -> str:
    """Remove a key that every kind of suite has from the document and the overrides, and give its value."""
    value = document.pop(spelled(key, document), default)
    for override in [each for each in overrides if tuple(map(plain, each.keys)) == (key,)]:
        overrides.remove(override)
        value = override.value
    if isinstance(value, bool) or not isinstance(value, str | int | float) or not str(value).strip():
        raise UserError(f"{key} should be text, not {str(value)[:60]}.")
    return str(value)
