"""The settings of the calibration memory."""

from typing import Literal

from pydantic import PositiveInt

from tood_bench.settings import Settings


class CalibrationSettings(Settings):
    memory: PositiveInt | None = None
    """The number of images in all. By default 7 of each class, and at least 200."""
    source: Literal["train", "replay", "held_out"] = "train"
    """A separate draw from the training set, the learner's own exemplars, or the ID `val` list."""
    selection: Literal["random", "herding"] = "random"
    augment: bool | None = None
    """Whether the images get the training augmentation. By default only those from `train` do."""

    def resolved(self, classes: int) -> CalibrationSettings:
        augment = self.source == "train" if self.augment is None else self.augment
        return self.model_copy(update={"memory": self.memory or max(200, 7 * classes), "augment": augment})

    def quota(self, seen: int) -> int:
        """The images of each class, once so many classes are seen."""
        assert self.memory is not None
        return self.memory // seen
