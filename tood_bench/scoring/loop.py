"""The one loop from a checkpoint's outputs to the records that are stored."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from tood_bench.calibrators import Calibrator
from tood_bench.outputs import Floats, Outputs
from tood_bench.records import EvaluationStep, Failure, Record, Run, ScoreStep
from tood_bench.scoring.diagnostics import describe_checkpoint, representation_change
from tood_bench.scoring.scores import score_checkpoint
from tood_bench.scoring.tuning import Tuning

Measured = tuple[dict[str, list[list[float]]], Any]
"""The cells and the facts of a `ScoreStep`."""


class ScoringLoop:
    """Serves one run. A calibrator's fault ends its own score, and costs the others nothing."""

    def __init__(self, run: Run, explain: Callable[[Exception, int], str]) -> None:
        """`explain` gives what is recorded of a fault at a checkpoint."""
        self.run, self.explain = run, explain
        self.failed: set[str] = set()

    def measure[Scorer](
        self, checkpoint: int, scorers: Mapping[str, Scorer], measure: Callable[[Scorer], Measured]
    ) -> Iterator[Record]:
        """`scorers` are by score id."""
        for score_id in (score_id for score_id in scorers if score_id not in self.failed):
            try:
                yield ScoreStep(score_id, checkpoint, *measure(scorers[score_id]))
            except Exception as error:
                self.failed.add(score_id)
                yield Failure(self.run.id, self.explain(error, checkpoint), score_id)

    def score(self, checkpoint: int, outputs: Outputs, calibrators: Mapping[str, Calibrator]) -> Iterator[Record]:
        is_last = checkpoint == self.run.tasks - 1
        return self.measure(checkpoint, calibrators, lambda each: score_checkpoint(each, outputs, is_last=is_last))

    def score_tuned(self, checkpoint: int, outputs: Outputs, tunings: Mapping[str, Tuning]) -> Iterator[Record]:
        """Once each tuning has observed every checkpoint."""

        def measure(tuning: Tuning) -> Measured:
            best, choice = tuning.winner()
            cells, facts = score_checkpoint(tuning.candidates[best], outputs, is_last=checkpoint == self.run.tasks - 1)
            return cells, facts | {"tuned": choice}

        return self.measure(checkpoint, tunings, measure)

    def describe(
        self, evaluation_id: str, checkpoint: int, outputs: Outputs, first_features: Iterable[Floats] | None
    ) -> EvaluationStep:
        """`first_features` are each task's test features just after it was learned. Only the last step reads them."""
        is_last = checkpoint == self.run.tasks - 1
        facts = describe_checkpoint(outputs, is_last=is_last)
        if is_last and first_features is not None:
            facts["cka"] = representation_change(first_features, outputs)
        return EvaluationStep(evaluation_id, checkpoint, facts)
