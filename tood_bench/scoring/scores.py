"""One calibrator at one checkpoint: a row of R, and what its scores are worth for abstaining."""

import math
import time
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tood_bench.calibrators import Calibrator, acceptance_threshold, cross_fitted_scores
from tood_bench.errors import UserError
from tood_bench.metrics import OodScores, risk_coverage
from tood_bench.metrics.arrays import finite_vector
from tood_bench.metrics.detection import fpr95_id_positive
from tood_bench.metrics.selective import read_at_rejection, thinned
from tood_bench.outputs import Conventions, Floats, Integers, Outputs
from tood_bench.scoring.facts import SPREAD_QUANTILES, Acceptance, Histograms, ScoreFacts, Selective, Spread, Spreads

HISTOGRAM_BINS = 60


@dataclass(frozen=True)
class Scores:
    """One score of every test and OOD image."""

    test: Floats
    test_tasks: Integers
    ood: dict[str, Floats]

    @classmethod
    def of(cls, fitted: Calibrator, outputs: Outputs) -> Scores:
        return cls(
            finite_vector(fitted(outputs.test), "scores of the test images"),
            outputs.test_tasks,
            {ood.name: finite_vector(fitted(ood.responses), f"scores of {ood.name}") for ood in outputs.ood},
        )

    @cached_property
    def tasks(self) -> list[Floats]:
        return split_by_task(self.test, self.test_tasks)

    def cells(self, conventions: Conventions) -> dict[str, list[list[float]]]:
        """Where ID images are pooled, every task has the pool's values, and so has any mean over tasks."""
        parts, repeats = ([self.test], len(self.tasks)) if conventions.id_images == "pooled" else (self.tasks, 1)
        cells = {}
        for name, scores in self.ood.items():
            ranked = OodScores(scores)
            found = [ranked.against(part) for part in parts]
            if conventions.fpr_positive == "id":
                found = [
                    each._replace(fpr95=fpr95_id_positive(part, scores))
                    for each, part in zip(found, parts, strict=True)
                ]
            cells[name] = [list(each) for each in found * repeats]
        return cells

    def spreads(self) -> Spreads:
        return {
            "tasks": [_spread(task) for task in self.tasks],
            "ood": {name: _spread(scores) for name, scores in self.ood.items()},
        }

    def histograms(self) -> Histograms:
        ends = [np.quantile(scores, [0.002, 0.998]) for scores in (self.test, *self.ood.values())]
        edges = np.histogram_bin_edges(np.concatenate(ends), HISTOGRAM_BINS)

        def counts(scores: Floats) -> list[int]:
            return np.histogram(scores.clip(edges[0], edges[-1]), edges)[0].tolist()

        return {
            "edges": edges.tolist(),
            "tasks": [counts(task) for task in self.tasks],
            "ood": {name: counts(scores) for name, scores in self.ood.items()},
        }


def score_checkpoint(
    calibrator: Calibrator, outputs: Outputs, *, is_last: bool
) -> tuple[dict[str, list[list[float]]], ScoreFacts]:
    """Fit on the memory, then score the rest. Raises `UserError` where the scores say nothing."""
    started = time.perf_counter()
    scores = Scores.of(calibrator.fitted(outputs.memory), outputs)
    seconds = time.perf_counter() - started
    if all((part == scores.test[0]).all() for part in (scores.test, *scores.ood.values())):
        raise UserError(f"It gives every image the same score, {scores.test[0]:g}.")
    wrong = outputs.test_predictions != outputs.test_labels
    facts: ScoreFacts = {
        "spreads": scores.spreads(),
        "selective": _selective(wrong, scores.test),
        "selective_with_ood": {
            name: _selective(np.concatenate([wrong, np.ones(len(ood))]), np.concatenate([scores.test, ood]))
            for name, ood in scores.ood.items()
        },
        "acceptance": _acceptance(scores, acceptance_threshold(cross_fitted_scores(calibrator, outputs.memory))),
    }
    if is_last:
        facts["histograms"], facts["seconds"] = scores.histograms(), seconds
    if conventions := outputs.conventions.recorded():
        facts["conventions"] = conventions
    return scores.cells(outputs.conventions), facts


def split_by_task(values: np.ndarray, tasks: Integers) -> list[np.ndarray]:
    return np.split(values[np.argsort(tasks, kind="stable")], np.bincount(tasks).cumsum()[:-1])


def _spread(scores: Floats) -> Spread:
    places = np.array(SPREAD_QUANTILES) * (len(scores) - 1)
    quantiles = np.interp(places, np.arange(len(scores)), np.sort(scores))
    return {"mean": float(scores.mean()), "sd": float(scores.std()), "quantiles": quantiles.tolist()}


def _selective(wrong: np.ndarray, scores: Floats) -> Selective:
    risks = 100 * risk_coverage(wrong, -scores)
    perfect = 100 * np.sort(wrong).cumsum() / np.arange(1, len(wrong) + 1)
    risk, coverage = read_at_rejection(risks, 0.2)
    return {
        "aurc": float(risks.mean()),
        "excess_aurc": float(risks.mean() - perfect.mean()),
        "rej20_risk": risk,
        "rej20_cov": 100 * coverage,
        "curve": thinned(risks.round(3)),
    }


def _acceptance(scores: Scores, threshold: float) -> Acceptance:
    return {
        "threshold": threshold if math.isfinite(threshold) else None,
        "tasks": [100 * float(np.mean(task >= threshold)) for task in scores.tasks],
        "ood": {name: 100 * float(np.mean(ood >= threshold)) for name, ood in scores.ood.items()},
    }
