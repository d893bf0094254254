"""A regression grid's tables."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from tood_bench.report import names
from tood_bench.report.blocks import Better, Cell, Number, Table, best_in_bold
from tood_bench.report.grid import last_label, settings_of
from tood_bench.report.regression.grid import CALIBRATORS, RegressionGrid, RegressorRow, facts_of
from tood_bench.report.seed_groups import SeedGroup, grouped, mean_and_sd, with_interval
from tood_bench.store import distinguish

PROXY = "The OOD error is lower than the ID error, so this shift is only a proxy for harder data."
UNEXCHANGEABLE = "No guarantee: the ID test rows are wider and noisier than the calibration rows."
OF_FEATURES_ALONE = ("mahalanobis", "kde")


@dataclass(frozen=True)
class Measure:
    title: str
    metric: str
    better: Better | None = None
    digits: int = 3
    bounds: tuple[float, float] = (0, math.inf)
    """An interval is cut off where the metric ends."""

    def shown(self, number: Number) -> Number:
        number = replace(with_interval(number), digits=self.digits)
        if number.interval is None:
            return number
        return replace(
            number, interval=(max(number.interval[0], self.bounds[0]), min(number.interval[1], self.bounds[1]))
        )


SIGNED = (-math.inf, math.inf)
MSE = [Measure("MSE, ID", "mse_id", "lower", digits=4), Measure("MSE, OOD", "mse_ood", "lower")]
AURC = Measure("AURC", "aurc", "lower", digits=4)
COVERAGE = Measure("Coverage, ID", "conformal_cov90_id", bounds=(0, 1))


def comparison(grid: RegressionGrid) -> Table:
    measures = [*MSE, AURC, Measure("Risk at 20%", "rej20_risk", "lower", digits=4)]
    meaning = (
        "Risk is the MSE of the ID test rows that are kept when the most uncertain are rejected. AURC is its mean "
        "over all coverages, and risk at 20% rejects a fifth. Lower is better, and the best mean is in bold."
    )
    table = _table(grid, "comparison", "error and selective prediction", measures, [meaning, *_unit(grid)])
    return replace(table, attachments={"json": _as_json(grid)})


def brief(grid: RegressionGrid) -> Table:
    """What fits a terminal."""
    measures = [replace(each, digits=3) for each in (*MSE, AURC, COVERAGE)]
    table = _table(grid, "brief", "regression", measures, [])
    rows = [[replace(cell, interval=None) if isinstance(cell, Number) else cell for cell in row] for row in table.rows]
    return replace(table, rows=rows, notes=[*_unit(grid), *grid.warnings])


def intervals(grid: RegressionGrid) -> Table:
    measures = [
        COVERAGE,
        Measure("Coverage, OOD", "conformal_cov90_ood", bounds=(0, 1)),
        Measure("Width", "conformal_width90_id", "lower"),
    ]
    meaning = "Coverage is a fraction. The guarantee of 0.9 holds on average over seeds, and never for OOD rows."
    return _table(grid, "intervals", "90% split-conformal intervals", measures, [meaning, *_unit(grid)])


def uncertainty(grid: RegressionGrid) -> Table:
    measures = [
        Measure("ID", "unc_id"),
        Measure("OOD", "unc_ood"),
        Measure("Gap", "ood_unc_gap", bounds=SIGNED),
        Measure("Typicality, ID", "typicality_id", digits=1, bounds=SIGNED),
        Measure("Typicality, OOD", "typicality_ood", digits=1, bounds=SIGNED),
    ]
    meaning = (
        "Uncertainty is an sd. Typicality is the mean log density of the targets under a Gaussian with that sd. "
        "It can be very low for a method whose uncertainty leaves out the noise."
    )
    return _table(grid, "uncertainty", "mean uncertainty", measures, [meaning, *_unit(grid)])


def variances(grid: RegressionGrid) -> Table:
    measures = [
        Measure(f"{part.title()}, {side}", f"{part}_var_{side.lower()}", digits=4)
        for side in ("ID", "OOD")
        for part in ("epistemic", "aleatoric")
    ]
    meaning = "Epistemic is the variance of the members' means, and aleatoric is the mean of their variances."
    return _table(grid, "variances", "the two parts of the variance", measures, [meaning, *_unit(grid)])


def cost(grid: RegressionGrid) -> Table:
    measures = [
        Measure("Epochs used", "epochs", digits=0, bounds=(1, grid.settings["training.epochs"])),
        Measure("Training (s)", "train_s", digits=2),
        Measure("Predicting (s)", "eval_s"),
    ]
    return _table(grid, "cost", "cost of one run", measures, ["Training includes any choice of the epochs."])


def detection(grid: RegressionGrid) -> Table:
    """A score of the features alone is the same for every method, so it gets one row."""
    cells = [(method, seed_group) for method in grid.methods for seed_group in method.seed_groups]
    cells.sort(key=lambda cell: names.place(cell[1].first.score.calibrator, CALIBRATORS))
    labelled: list[tuple[str, str, SeedGroup]] = []
    for family in grouped(cells, lambda cell: cell[1].first.score.calibrator):
        calibrator, variants = family[0][1].first.score.calibrator, grouped(family, lambda c: c[1].first.score.settings)
        labels = distinguish([each[0][1].first.score.settings for each in variants])
        for members, label in zip(variants, labels, strict=True):
            own = last_label((result for _, cell in members for result in cell.results), "calibrator")
            score = names.qualified(own or CALIBRATORS.get(calibrator, calibrator), label)
            if calibrator in OF_FEATURES_ALONE:
                labelled.append((score, "any", RegressorRow("", "", [seed_group for _, seed_group in members]).runs))
            else:
                labelled += [(score, method.label, seed_group) for method, seed_group in members]
    measures = [Measure("AUROC", "auroc", "higher", 1, (0, 100)), Measure("FPR@95", "fpr95", "lower", 1, (0, 100))]
    columns = [
        best_in_bold(
            [each.shown(mean_and_sd(_scored(seed_group, each.metric))) for *_, seed_group in labelled], each.better
        )
        for each in measures
    ]
    rows = [[score, method, *numbers] for (score, method, _), *numbers in zip(labelled, *columns, strict=True)]
    meaning = "FPR@95 takes OOD as positive: the share of ID rows rejected once 95% of OOD rows are caught."
    header = ["Score", "Method", *(each.title for each in measures)]
    return Table("detection", f"{grid.full_title}: detecting OOD rows (%)", header, rows, _notes(grid, [meaning]))


def runs(grid: RegressionGrid) -> Table:
    rows: list[list[Cell]] = [
        [
            method.label,
            str(result.run.seed),
            result.run.id,
            progress.devices_text,
            names.written(progress.versions_text),
        ]
        for method in grid.methods
        for result in method.runs.results
        if (progress := result.progress)
    ]
    return Table("runs", f"{grid.full_title}: the runs", ["Method", "Seed", "Run", "Device", "Software"], rows)


def settings(grid: RegressionGrid) -> Table:
    owners = [("All methods", grid.settings)]
    owners += [(method.label, settings_of(method.runs.first, "learner.")) for method in grid.methods]
    rows: list[list[Cell]] = [
        [owner, keys[0].partition(".")[0], names.written({key: own[key] for key in keys})]
        for owner, own in owners
        for keys in grouped(sorted(own), lambda key: key.partition(".")[0])
    ]
    return Table("settings", f"{grid.full_title}: the settings", ["Of", "Group", "Settings"], rows)


def _table(grid: RegressionGrid, name: str, title: str, measures: Sequence[Measure], notes: Sequence[str]) -> Table:
    methods = [method for method in grid.methods if all(_measured(method, each.metric) for each in measures)]
    columns = [best_in_bold([_number(grid, method, each) for method in methods], each.better) for each in measures]
    rows = [[method.label, *numbers] for method, *numbers in zip(methods, *columns, strict=True)]
    header = ["Method", *(each.title for each in measures)]
    return Table(name, f"{grid.full_title}: {title}", header, rows, _notes(grid, notes))


def _number(grid: RegressionGrid, method: RegressorRow, measure: Measure) -> Number:
    number = measure.shown(mean_and_sd(_measured(method, measure.metric)))
    return replace(number, notes=_remarks(grid, method, measure.metric))


def _remarks(grid: RegressionGrid, method: RegressorRow, metric: str) -> tuple[str, ...]:
    if metric == "mse_ood" and sum(_measured(method, "mse_ood").values()) < sum(_measured(method, "mse_id").values()):
        return (PROXY,)
    return (UNEXCHANGEABLE,) if metric == COVERAGE.metric and grid.follows_torchregress and grid.is_synthetic else ()


def _measured(method: RegressorRow, metric: str) -> dict[int, float]:
    by_seed = {result.run.seed: facts_of(result)["metrics"] for result in method.runs.results}
    return {seed: values[metric] for seed, values in by_seed.items() if metric in values}


def _scored(seed_group: SeedGroup, metric: str) -> dict[int, float]:
    return {result.run.seed: result.summary[metric] for result in seed_group.results}


def _unit(grid: RegressionGrid) -> list[str]:
    return [] if grid.is_synthetic else ["Targets are standardised by each seed's training rows."]


def _notes(grid: RegressionGrid, own: Sequence[str]) -> list[str]:
    brackets = "Brackets are Student's 95% intervals, cut to the possible values, for the mean over seeds"
    reuse = "." if grid.is_synthetic else ", which split the same rows anew: a fresh sample would vary more."
    has_intervals = any(len(method.runs.seeds) > 1 for method in grid.methods)
    return [*([brackets + reuse] if has_intervals else []), *own, *grid.warnings]


def _as_json(grid: RegressionGrid) -> str:
    """Every metric of every method, with each seed's value."""

    def described(by_seed: dict[int, float]) -> dict[str, Any]:
        number = with_interval(mean_and_sd(by_seed))
        return {"mean": number.value, "sd": number.sd, "ci95": number.interval, "by_seed": by_seed}

    def of_method(method: RegressorRow) -> dict[str, Any]:
        metrics = facts_of(method.runs.first)["metrics"]
        return {
            "learner": method.learner,
            "settings": settings_of(method.runs.first, "learner."),
            "metrics": {metric: described(_measured(method, metric)) for metric in sorted(metrics)},
            "detection": [
                {"calibrator": seed_group.first.score.calibrator, "settings": seed_group.first.score.settings}
                | {metric: described(_scored(seed_group, metric)) for metric in ("auroc", "fpr95")}
                for seed_group in method.seed_groups
            ],
            "notes": [note for metric in metrics for note in _remarks(grid, method, metric)],
        }

    about = {"suite": grid.suite, "dataset": grid.dataset, "settings": grid.settings}
    methods = [of_method(method) for method in grid.methods]
    return json.dumps(about | {"notes": [*_unit(grid), *grid.warnings], "methods": methods}, indent=1) + "\n"
