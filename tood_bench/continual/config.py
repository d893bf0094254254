"""All that a worker needs for one run."""

from dataclasses import dataclass, replace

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

    @property
    def tuned(self) -> dict[str, ConfiguredMethod]:
        return {score_id: each for score_id, each in self.calibrators.items() if each.candidates}

    @property
    def validation(self) -> EvaluationConfig:
        """The same memory, with the validation lists in place of the test and OOD sets."""
        assert self.dataset.val is not None
        assert self.dataset.val_ood is not None
        return replace(
            self, dataset=replace(self.dataset, ood=(("near", self.dataset.val_ood),)), test=self.dataset.val
        )

    @property
    def id_sets(self) -> list[Listing]:
        """Those that it uses, which must not share images."""
        val = self.dataset.val if self.calibration.source == "held_out" or self.tuned else None
        return [self.dataset.train, *([val] if val else []), self.test]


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

    @property
    def class_names(self) -> list[str]:
        """Of each logit column."""
        return [self.dataset.class_names[label] for label in self.stream.order]
