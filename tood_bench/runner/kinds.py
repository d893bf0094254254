"""The kinds of suite: how each is planned, checked and run."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from tood_bench.errors import UserError, located, suggestion
from tood_bench.registry.source import find_modules_in
from tood_bench.runs.planned import Plan, Surroundings
from tood_bench.settings import plain, spelled
from tood_bench.suite.document import find_suite, read_document
from tood_bench.suite.overrides import Override, Overrides


@dataclass(frozen=True)
class Kind:
    """Its stages are `module:function` within its package, imported on use so that planning needs no torch."""

    package: str
    unit: str
    """What it trains on."""
    plan: str = "plan:plan_suite"
    check: str | None = "check:check_before_training"
    run: str = "run:run"

    def stage(self, target: str) -> Callable[..., Any]:
        return resolve_name(f"{self.package}.{target}")


KINDS = {
    "continual": Kind("tood_bench.continual", "images"),
    "regression": Kind("tood_bench.regression", "rows", check=None),
}


def load_plan(suite: str, settings: Overrides = (), data_root: str | Path | None = None, **around: Any) -> Plan:
    """`around` are the further fields of `Surroundings`."""
    path = find_suite(suite)
    overrides = [Override.parse(each) for each in Override.texts(settings)]
    folder, root = path.absolute().parent, Path(data_root or os.environ.get("TOOD_BENCH_DATA") or "data")
    find_modules_in(folder, Path.cwd())
    with located(suite):
        document = read_document(path)
        name = _take(document, overrides, "name", path.stem)
        kind = spelled(_take(document, overrides, "kind", "continual"), KINDS)
        if kind not in KINDS:
            raise UserError(f'kind cannot be "{kind}". {suggestion(kind, KINDS)}')
        planner = KINDS[kind].stage(KINDS[kind].plan)
        return Plan(name, kind, folder, *planner(document, overrides, folder, Surroundings(root, **around)))


def _take(document: dict[str, Any], overrides: list[Override], key: str, default: str) -> str:
    """Remove a key that every kind of suite has from the document and the overrides, and give its value."""
    value = document.pop(spelled(key, document), default)
    for override in [each for each in overrides if tuple(map(plain, each.keys)) == (key,)]:
        overrides.remove(override)
        value = override.value
    if isinstance(value, bool) or not isinstance(value, str | int | float) or not str(value).strip():
        raise UserError(f"{key} should be text, not {str(value)[:60]}.")
    return str(value)
