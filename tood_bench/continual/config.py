"""All that a worker needs for one run."""

from dataclasses import dataclass

from tood_bench.continual.calibration import CalibrationSettings
from tood_bench.data.dataset import Dataset
from tood_bench.data.listing import Listing
from tood_bench.data.stream import Stream
from tood_bench.learners.settings import TrainingSettings
from tood_bench.suite.methods import ConfiguredMethod


@dataclass(frozen=True)
class EvaluationConfig:
    id: str
    calibration: CalibrationSettings
    dataset: Dataset
    """Its training data is the run's. Its test data and preprocessing may be its own."""
    test: Listing
    calibrators: dict[str, ConfiguredMethod]
    """By score id."""


@dataclass(frozen=True)
class RunConfig:
    dataset: Dataset
    stream: Stream
    backbone: ConfiguredMethod
    learner: ConfiguredMethod
    training: TrainingSettings
    precision: str
    seed: int
    evaluations: list[EvaluationConfig]
