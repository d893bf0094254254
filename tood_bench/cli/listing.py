"""`tood-bench list`."""

import inspect
import json
from collections.abc import Callable
from pathlib import Path

from tood_bench.calibrators.catalog import CALIBRATORS
from tood_bench.cli.terminal import console, print_table
from tood_bench.continual.calibration import CalibrationSettings
from tood_bench.data.benchmarks import BENCHMARKS
from tood_bench.data.settings import DatasetSettings
from tood_bench.errors import UserError, suggestion
from tood_bench.learners.catalog import LEARNERS
from tood_bench.learners.settings import TrainingSettings
from tood_bench.networks.catalog import BACKBONES
from tood_bench.registry import Method, Registry
from tood_bench.registry.source import find_modules_in
from tood_bench.regression.bundled import BUNDLED
from tood_bench.regression.catalog import DETECTORS, REGRESSORS
from tood_bench.settings import Settings, spelled
from tood_bench.suite.document import bundled_suites

REGISTRIES = (LEARNERS, CALIBRATORS, BACKBONES, REGRESSORS, DETECTORS)


def show_catalog(what: str | None) -> None:
    find_modules_in(Path.cwd())
    if what is None:
        for name, show in SECTIONS.items():
            console().print(name, style="bold")
            show()
            console().print()
        console().print("For what the settings mean: tood-bench list NAME, list training, list calibration")
    elif (name := spelled(f"{what.removesuffix('s')}s", SECTIONS)) in SECTIONS:
        SECTIONS[name]()
    elif (name := spelled(what, GROUPS)) in GROUPS:
        _show_settings(GROUPS[name])
    else:
        method = _find(what)
        console().print(f"{method.name}: {_summary(method)}\n", soft_wrap=True)
        _show_settings(method.settings)


def _find(name: str) -> Method:
    refusals = []
    for registry in REGISTRIES:
        try:
            return registry.find(name)
        except UserError as error:
            refusals.append(error)
    if ":" in name:
        raise refusals[0]
    known = [*SECTIONS, *GROUPS, *(each for registry in REGISTRIES for each in registry.names())]
    raise UserError(f'"{name}" is neither a kind nor a method. {suggestion(name, known)}')


def _show_suites() -> None:
    rows = [[name, path.read_text("utf-8").splitlines()[0].lstrip("# ")] for name, path in bundled_suites().items()]
    print_table(["name", "what it runs"], rows)


def _show_datasets() -> None:
    rows = [
        [name, each.classes, each.tasks, ", ".join(each.near), ", ".join(each.far)] for name, each in BENCHMARKS.items()
    ]
    print_table(["name", "classes", "tasks", "near", "far"], rows, right=["classes", "tasks"])
    console().print()
    _show_settings(DatasetSettings)


def _show_regression() -> None:
    _show_methods(REGRESSORS)
    console().print(f"\nTheir datasets are {', '.join(BUNDLED)} and your own tables. Their calibrators:")
    _show_methods(DETECTORS)


def _show_methods(registry: Registry) -> None:
    rows = []
    for name in registry.names():
        try:
            method = registry.find(name)
            defaults = ", ".join(f"{key}={_default(method.settings, key)}" for key in method.settings.model_fields)
            rows.append([name, _summary(method), defaults])
        except UserError as error:  # One broken plug-in must not hide the rest.
            rows.append([name, str(error), ""])
    for family, (builtin, _) in registry.families.items():
        rows.append([f"{family}:NAME", _summary(Method(registry, family, builtin.target, Settings, "")), ""])
    print_table(["name", "what it is", "settings"], rows)


def _show_settings(kind: type[Settings]) -> None:
    if not kind.model_fields:
        console().print("It has no settings.")
        return
    kind.model_rebuild()
    rows = [[key, _default(kind, key), field.description or ""] for key, field in kind.model_fields.items()]
    print_table(["setting", "default", "meaning"], rows)


def _summary(method: Method) -> str:
    return inspect.cleandoc(method.load().__doc__ or "").partition("\n")[0]


def _default(kind: type[Settings], key: str) -> str:
    field = kind.model_fields[key]
    if field.is_required():
        return "required"
    return json.dumps(field.get_default(call_default_factory=True), default=str).replace('"', "")


SECTIONS: dict[str, Callable[[], None]] = {
    "suites": _show_suites,
    "datasets": _show_datasets,
    "learners": lambda: _show_methods(LEARNERS),
    "calibrators": lambda: _show_methods(CALIBRATORS),
    "backbones": lambda: _show_methods(BACKBONES),
    "regressors": _show_regression,
}
GROUPS: dict[str, type[Settings]] = {"training": TrainingSettings, "calibration": CalibrationSettings}
