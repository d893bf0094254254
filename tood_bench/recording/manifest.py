"""`recording.json`: what the steps beside it were tested on."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from tood_bench.errors import UserError, some
from tood_bench.files import file_digest, write_atomically
from tood_bench.scoring.saved import step_files
from tood_bench.settings import digest

FILE = "recording.json"
FORMAT = 1
MEMORY = "the calibration memory"


class Conditions(BaseModel):
    """All that must agree for two runs to be tested alike."""

    class_order: list[int]
    task_classes: list[int]
    settings: dict[str, Any]
    """Of the preprocessing and the calibration memory."""
    images: dict[str, tuple[int, str]]
    """For each set, its size and a hash of all of its files and labels."""

    def differences(self, suite: Self) -> list[str]:
        ours, theirs = (
            {"the class order": each.class_order, "the classes of each task": each.task_classes, **each.settings}
            for each in (self, suite)
        )
        found = [
            f"{key}: {_shown(ours.get(key))} here, {_shown(theirs.get(key))} in the suite"
            for key in {**ours, **theirs}
            if ours.get(key) != theirs.get(key)
        ]
        for name in {**self.images, **suite.images}:
            own, their = self.images.get(name), suite.images.get(name)
            if own is None or their is None:
                found.append(f"{name}: only {'here' if own else 'in the suite'}")
            elif own[0] != their[0]:
                found.append(f"{name}: {own[0]:,} images here, {their[0]:,} in the suite")
            elif own != their:
                found.append(f"{name}: as many images as in the suite, but not the same ones")
        return found


class Format(BaseModel):
    format: int = FORMAT


class Manifest(Format):
    dataset: str
    learner: str
    seed: int
    is_shuffled: bool
    """Whether the class order comes from the seed, so that other seeds have other orders."""
    has_own_transform: bool
    conditions: Conditions
    steps: list[str] = []
    """The SHA-256 of each step's file."""

    @property
    def learner_settings(self) -> dict[str, Any]:
        return {"learner.transform": "own"} if self.has_own_transform else {}

    @property
    def shared_by_seeds(self) -> dict[str, Any]:
        """Settings that keep unlike recordings apart, where no suite's settings do."""
        tested = self.conditions
        images = {name: contents for name, contents in tested.images.items() if name != MEMORY}
        stream = [tested.task_classes, None if self.is_shuffled else tested.class_order]
        return {"fingerprint.recording": digest([stream, tested.settings, images]), **self.learner_settings}

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        if not (path := folder / FILE).is_file():
            return None
        try:
            if Format.model_validate_json(content := path.read_bytes()).format > FORMAT:
                raise UserError(f"{path} was written by a newer tood-bench. Upgrade tood-bench to open it.")
            return cls.model_validate_json(content)
        except ValidationError as error:
            raise UserError(
                f"{path} is damaged: {error.errors()[0]['msg']}. Without it, the steps can be scored as bare files."
            ) from None

    def write(self, folder: Path) -> None:
        write_atomically(folder / FILE, self.model_dump_json(indent=1).encode())

    def check_steps(self, folder: Path) -> None:
        files = step_files(folder)
        if len(files) < len(self.steps):
            raise UserError(f"{folder} lacks step_{len(files)}.npz, which was recorded.")
        for number, path in enumerate(files):
            if [file_digest(path)] != self.steps[number : number + 1]:
                raise UserError(
                    f"{path} is not a file that this recording wrote. Record that task again, "
                    f"or remove {FILE} to score the steps as bare files."
                )


def _shown(value: Any) -> str:
    return f"[{some(value, 12)}]" if isinstance(value, list) else str(value)
