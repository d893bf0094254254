"""What a suite expands into: one job for each training, with the evaluations and scores that come from it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tood_bench.data.dataset import Dataset
from tood_bench.data.listing import Listing
from tood_bench.data.stream import Stream
from tood_bench.learners.settings import TrainingSettings
from tood_bench.records import Evaluation, Membership, Record, Run, Score
from tood_bench.suite.calibration import CalibrationSettings
from tood_bench.suite.continual import Choice


@dataclass(frozen=True)
class Job:
    run: Run
    evaluations: list[Evaluation]
    scores: list[Score]
    task_images: list[int]
    """About how many images each task trains on, repeats included."""
    recipe: Any = field(repr=False)
    """All that a worker needs to do it: a `Recipe` for a continual run, or a `RegressionRecipe`."""

    @property
    def label(self) -> str:
        return f"{self.run.dataset} {self.run.learner} seed {self.run.seed}"

    def records(self, suite: str) -> list[Record]:
        return [self.run, *self.evaluations, *self.scores, *(Membership(suite, score.id) for score in self.scores)]

    def versions(self) -> dict[str, str]:
        return {**self.run.methods, **{f"calibrator:{score.calibrator}": score.version for score in self.scores}}


@dataclass(frozen=True)
class EvaluationRecipe:
    id: str
    calibration: CalibrationSettings
    dataset: Dataset
    """Its training data is the run's. Its test data and preprocessing may be its own."""
    test: Listing
    calibrators: dict[str, Choice]
    """By score id."""


@dataclass(frozen=True)
class Recipe:
    dataset: Dataset
    stream: Stream
    backbone: Choice
    learner: Choice
    training: TrainingSettings
    precision: str
    seed: int
    evaluations: list[EvaluationRecipe]


@dataclass(frozen=True)
class Plan:
    name: str
    folder: Path
    """The suite's own, where users' modules and data paths are looked for."""
    jobs: list[Job]

    @property
    def missing_data(self) -> str:
        """The image lists that the data root lacks, and how to get them. Empty if there are none."""
        recipes = [job.recipe for job in self.jobs if job.run.kind == "continual"]
        lines = []
        for dataset in dict.fromkeys(each.dataset for recipe in recipes for each in recipe.evaluations):
            if lists := dataset.missing_lists:
                lines.append(f"{dataset.name}: {lists[0].parent} lacks {', '.join(path.name for path in lists)}.")
                lines.append(f"To get the data: {dataset.how_to_get}")
        advice = ["If you have it elsewhere, pass --data-root or set TOOD_BENCH_DATA."] if lines else []
        return "\n".join(dict.fromkeys([*lines, *advice]))
