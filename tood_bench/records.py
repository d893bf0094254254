"""What a worker reports and the store keeps. Everything here is plain JSON.

A run (a training) has evaluations (its outputs on some data), and an evaluation has scores (one a calibrator).
Settings are flat, under dotted keys such as `training.epochs`. Shares are in percent unless a key says otherwise.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, Literal, TypedDict

WITHDRAWN = "withdrawn:"
"""Before a run's or score's id, or a set's fingerprint, among the current versions: its results are wrong."""


class ImageSet(TypedDict):
    name: str
    role: Literal["train", "test", "near", "far"]
    size: int
    """The images that were used."""
    listed: int
    official: int | None
    """The length of the official list. A shorter one is partial."""
    fingerprint: str


class ImageFiles(TypedDict):
    """Hashes of where a set's files were, and of all that was in them."""

    place: str
    contents: str


class Machine(TypedDict):
    device: str
    versions: dict[str, str]


class Epoch(TypedDict):
    stage: int
    loss: float
    """The mean over its steps."""
    rate: float
    """At its last step."""
    speed: float
    """Images a second."""


@dataclass(frozen=True)
class Run:
    id: str
    kind: str
    dataset: str
    learner: str
    seed: int
    tasks: int
    """The number of checkpoints. A regression has one."""
    settings: dict[str, Any]
    methods: dict[str, str]
    """The version of each method, under keys such as `learner:der` and `backbone:resnet32`."""

    @property
    def versions(self) -> dict[str, str]:
        """The shared training code's version is recorded only above 1."""
        is_trained_here = any(name.startswith("backbone:") for name in self.methods)
        return ({"training:shared": "1"} if is_trained_here else {}) | self.methods


@dataclass(frozen=True)
class Evaluation:
    id: str
    run_id: str
    settings: dict[str, Any]
    sets: list[ImageSet]
    caveats: list[str]
    """Why it cannot be compared with the paper's figures. Empty if it can."""
    images: dict[str, ImageFiles] = field(default_factory=dict)
    """By the fingerprint of each set that it comes from, the training set too."""

    @property
    def versions(self) -> dict[str, str]:
        """As with a method's code, other contents in the same files outdate the results of the earlier ones."""
        return {f"images:{each['place']}": each["contents"] for each in self.images.values()}


@dataclass(frozen=True)
class Score:
    id: str
    evaluation_id: str
    calibrator: str
    settings: dict[str, Any]
    version: str
    caveats: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Membership:
    suite: str
    score_id: str
    asked: str = ""
    """When the suite last asked for it: ISO 8601, in UTC."""
    labels: dict[str, str] = field(default_factory=dict)
    """The suite's own names for the `learner` and the `calibrator`."""


@dataclass(frozen=True)
class Progress:
    """How far a run's training has come, and on what."""

    run_id: str
    trained_tasks: int
    device: str
    precision: str
    """What `auto` became."""
    versions: dict[str, str]
    started: str
    """ISO 8601, in UTC."""
    finished: str | None = None
    train_seconds: float = 0.0
    train_images: int = 0
    weights: list[str] = field(default_factory=list)
    """A hash of each checkpoint. Training again on other hardware gives other weights, whose rows must not mix."""
    earlier: list[Machine] = field(default_factory=list)
    """What it was trained on before it resumed on `device` with `versions`, oldest first."""

    @property
    def machines(self) -> list[Machine]:
        return [*self.earlier, {"device": self.device, "versions": self.versions}]

    @property
    def devices_text(self) -> str:
        return _in_turn(each["device"] for each in self.machines)

    @property
    def versions_text(self) -> dict[str, str]:
        return {name: _in_turn(each["versions"].get(name, "?") for each in self.machines) for name in self.versions}


def moment() -> str:
    """Now, as `Membership.asked` has it."""
    return datetime.now(UTC).isoformat(timespec="microseconds")


def _in_turn(values: Iterable[str]) -> str:
    return ", then ".join(value for value, _ in groupby(values))


@dataclass(frozen=True)
class Replacement:
    """The user's leave for the training that is posted with it to take the place of one with finished results."""

    run_id: str


@dataclass(frozen=True)
class TrainingStep:
    """How one task's training went."""

    run_id: str
    checkpoint: int
    epochs: list[Epoch]
    watched: dict[str, float]
    """The learner's own values, such as BiC's scale and offset."""
    steps: str
    """`plain`, `captured`, or why capture was given up."""


@dataclass(frozen=True)
class Failure:
    """Why a run stopped, or one of its scores. A later attempt clears it, with `error` None."""

    run_id: str
    error: str | None
    score_id: str | None = None


@dataclass(frozen=True)
class EvaluationStep:
    evaluation_id: str
    checkpoint: int
    facts: Any
    """`scoring.facts.EvaluationFacts`. For a regression, a mapping whose `metrics` are its summary values."""
    seconds: float = 0.0


@dataclass(frozen=True)
class ScoreStep:
    score_id: str
    checkpoint: int
    cells: dict[str, list[list[float]]]
    """Row t of R: for each OOD set and seen task, AUROC, FPR@95, AUPR-in and AUPR-out."""
    facts: Any
    """`scoring.facts.ScoreFacts`. For a regression, a mapping whose `metrics` are its summary values."""


Record = (
    Run | Evaluation | Score | Membership | Progress | Replacement | TrainingStep | Failure | EvaluationStep | ScoreStep
)
