"""What scoring finds at a checkpoint, as it is stored: plain JSON, with shares in percent."""

from typing import Any, NotRequired, TypedDict

SPREAD_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


class Spread(TypedDict):
    mean: float
    sd: float
    quantiles: list[float]
    """At `SPREAD_QUANTILES`."""


class Spreads(TypedDict):
    """Where a score lies for each seen task's test images, and for each OOD set."""

    tasks: list[Spread]
    ood: dict[str, Spread]


class Histograms(TypedDict):
    """Counts between shared edges. The outer bins also hold the few scores beyond them."""

    edges: list[float]
    tasks: list[list[int]]
    ood: dict[str, list[int]]


class Conformal(TypedDict):
    """90% prediction sets from the calibration memory."""

    coverage: list[float]
    """For each seen task."""
    size: list[float]


class Crowding(TypedDict):
    """On unit-length features, with the class means of the calibration memory."""

    id_distance: float
    """The mean distance from an ID test image to the nearest seen class mean."""
    ood_distance: dict[str, float]
    auroc: dict[str, float]
    """Of minus that distance, for each OOD set: the mean over the seen tasks."""
    calibrated_auroc: dict[str, float]
    """The same, once each task's distance is calibrated by its median and MAD."""


class EvaluationFacts(TypedDict):
    """What one checkpoint's outputs show, whatever the calibrator."""

    accuracy: list[float]
    """For each seen task."""
    test_images: list[int]
    memory_images: int
    conformal: NotRequired[Conformal]
    crowding: NotRequired[Crowding]
    head_accuracy: NotRequired[list[float]]
    """That of the largest scored logit, where the learner predicts in another way."""
    duplicates: NotRequired[dict[str, int]]
    """For each set that has any, how many of its images an ID set has too."""
    saved: NotRequired[dict[str, Any]]
    """For saved outputs, at the last checkpoint: what tells one stream, and one model, from another."""
    energy: Spreads
    energy_histograms: NotRequired[Histograms]
    """At the last checkpoint."""
    cka: NotRequired[list[float | None]]
    """At the last checkpoint: each task's test features then, against those just after it was learned."""


class Selective(TypedDict):
    aurc: float
    excess_aurc: float
    rej20_risk: float
    rej20_cov: float
    curve: list[float]
    """The risk at 50 even steps of coverage, from 2% to 100%."""


class Acceptance(TypedDict):
    """What a threshold really accepts when it is set to accept 95% of the memory's cross-fitted scores."""

    threshold: float | None
    """None where the memory is too small to reject anything."""
    tasks: list[float]
    ood: dict[str, float]


class Tuned(TypedDict):
    """The settings that a run's validation images chose, for all of its checkpoints."""

    chosen: dict[str, Any]
    candidates: list[tuple[dict[str, Any], float | None]]
    """Each with its average incremental AUROC on those images, or None if it failed."""
    ood_set: str


class ScoreFacts(TypedDict):
    """What one calibrator's scores show at one checkpoint, besides R[t, i]."""

    spreads: Spreads
    histograms: NotRequired[Histograms]
    """At the last checkpoint."""
    selective: Selective
    """On the ID test images."""
    selective_with_ood: dict[str, Selective]
    """On the ID test images and one OOD set together, where every accepted OOD image is an error."""
    acceptance: Acceptance
    seconds: NotRequired[float]
    """At the last checkpoint: the time to fit, and to score all test and OOD images from their outputs."""
    tuned: NotRequired[Tuned]
    conventions: NotRequired[dict[str, str]]
    """Those of `outputs.Conventions` that are not the usual ones."""
