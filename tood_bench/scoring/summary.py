"""A whole stream's measurements, and the summary values that tables show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tood_bench import metrics
from tood_bench.outputs import Conventions, Floats

DETECTION_METRICS = metrics.Detection._fields
GROUPS = ("near", "far")


def triangle(rows: Sequence[Sequence[Any]]) -> Floats:
    """Rows that grow by one task a checkpoint, as a square matrix with NaN above the diagonal."""
    matrix = np.full((len(rows), len(rows), *np.shape(rows[0])[1:]), np.nan)
    for checkpoint, row in enumerate(rows):
        matrix[checkpoint, : checkpoint + 1] = row
    return matrix


@dataclass(frozen=True)
class Measurements:
    """All that was measured of one calibrator on one finished run."""

    groups: Mapping[str, str]
    """`near` or `far`, for each OOD set."""
    cells: Mapping[str, Floats]
    """For each OOD set: checkpoints × tasks × `DETECTION_METRICS`."""
    evaluation_facts: Sequence[Any]
    """One `facts.EvaluationFacts` for each checkpoint."""
    score_facts: Sequence[Any]
    """One `facts.ScoreFacts` for each checkpoint."""

    @property
    def conventions(self) -> Conventions:
        return Conventions.of(self.score_facts[0].get("conventions", {}) if self.score_facts else {})

    @property
    def fpr_name(self) -> str:
        """The two FPRs never share a name, so that no export mixes them."""
        return "fpr95_id_positive" if self.conventions.fpr_positive == "id" else "fpr95"

    def over_sets[Value: (float, Floats)](self, values: Mapping[str, Value], group: str | None = None) -> Value:
        """The unweighted mean over a group's sets. With no group, the headline: the mean of Near and Far."""
        members = [[values[name] for name, its in self.groups.items() if its == each] for each in GROUPS]
        means = [
            np.mean(sets, axis=0) for each, sets in zip(GROUPS, members, strict=True) if sets and group in (None, each)
        ]
        return np.mean(means, axis=0)

    def matrix(self, metric: str = "auroc", group: str | None = None) -> Floats:
        """R[t, i] of one group, or of the headline."""
        column = DETECTION_METRICS.index(metric)
        return self.over_sets({name: cells[..., column] for name, cells in self.cells.items()}, group)

    def accuracy(self) -> Floats:
        """The accuracy on task i at checkpoint t."""
        return triangle([facts["accuracy"] for facts in self.evaluation_facts])

    def summary(self) -> dict[str, float]:
        """Every summary value of a run. One that the run does not define is absent."""
        if not self.cells:  # With no stream to average over, the values are stored as they are.
            return dict(self.score_facts[0]["metrics"])
        return {**self._detection(), **self._accuracy(), **self._abstention()}

    def _detection(self) -> dict[str, float]:
        summary = {}
        for column, metric in enumerate(DETECTION_METRICS):
            matrices = {"": self.matrix(metric)}
            matrices |= {f"_{group}": self.matrix(metric, group) for group in GROUPS if group in self.groups.values()}
            matrices |= {f"_{group}_{name}": self.cells[name][..., column] for name, group in self.groups.items()}
            named = self.fpr_name if metric == "fpr95" else metric
            for suffix, matrix in matrices.items():
                summary[f"avg_inc_{named}{suffix}"] = metrics.average_incremental(matrix)
                summary[f"final_{named}{suffix}"] = metrics.final(matrix)
                if metric == "auroc" and len(matrix) > 1 and self.conventions.id_images == "by_task":
                    summary[f"ood_forgetting{suffix}"] = float(metrics.forgetting(matrix).mean())
        return summary

    def _accuracy(self) -> dict[str, float]:
        overall = [np.average(facts["accuracy"], weights=facts["test_images"]) for facts in self.evaluation_facts]
        summary = _over_stream("accuracy", overall)
        if len(overall) > 1:
            summary["accuracy_forgetting"] = float(metrics.accuracy_forgetting(self.accuracy()).mean())
        return summary

    def _abstention(self) -> dict[str, float]:
        summary: dict[str, float] = {}
        for key in ("aurc", "excess_aurc", "rej20_risk", "rej20_cov"):
            with_ood = [
                {name: ood[key] for name, ood in facts["selective_with_ood"].items()} for facts in self.score_facts
            ]
            summary |= _over_stream(key, [facts["selective"][key] for facts in self.score_facts])
            summary |= _over_stream(f"{key}_with_ood", [self.over_sets(values) for values in with_ood])
        accepted = [facts["acceptance"] for facts in self.score_facts]
        summary |= _over_stream("accepted_id", [np.mean(shares["tasks"]) for shares in accepted])
        summary |= _over_stream("accepted_worst_task", [min(shares["tasks"]) for shares in accepted])
        summary |= _over_stream("accepted_ood", [self.over_sets(shares["ood"]) for shares in accepted])
        if all("conformal" in facts for facts in self.evaluation_facts):
            for key, name in (("coverage", "conformal_cov90"), ("size", "conformal_size90")):
                values = [
                    np.average(each["conformal"][key], weights=each["test_images"]) for each in self.evaluation_facts
                ]
                summary |= _over_stream(name, values)
        return summary


def _over_stream(name: str, values: Sequence[Any]) -> dict[str, float]:
    return {f"avg_inc_{name}": float(np.mean(values)), f"final_{name}": float(values[-1])}
