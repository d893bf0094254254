"""Whether a result follows the paper's protocol, which the bundled paper suites define."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from tood_bench.continual.config import RunConfig
from tood_bench.continual.suite import ContinualSuite, read_continual
from tood_bench.data.benchmarks import OPENOOD
from tood_bench.records import ImageSet
from tood_bench.suite.document import bundled_suites, read_document

PAPER_DATASETS = ("cifar10", "cifar100", "imagenet")


def caveats(config: RunConfig, evaluation: Mapping[str, Any], sets: Sequence[ImageSet]) -> list[str]:
    """Why a result cannot be set beside the paper's figures."""
    partial = [each["name"] for each in sets if each["official"] and each["listed"] < each["official"]]
    found = [f"partial lists: {', '.join(partial)}"] if partial else []
    if config.dataset.name not in PAPER_DATASETS:
        return ["not a dataset of the paper", *found]
    paper = _paper_suite(config.dataset.name)
    return [*_of_training(config, paper), *found, *_of_data(config, sets), *_of_evaluation(config, evaluation, paper)]


@cache
def _paper_suite(name: str) -> ContinualSuite:
    document = read_document(bundled_suites()[name])
    del document["name"]
    return read_continual(document, [])


def _of_training(config: RunConfig, paper: ContinualSuite) -> Iterator[str]:
    theirs = {learner.method.name: (learner.settings, training) for learner, training, _ in paper.learners}
    if config.learner.method.name not in theirs:
        yield "not a learner of the paper"
    else:
        settings, training = theirs[config.learner.method.name]
        if config.training.epochs != training.epochs:
            yield f"{config.training.epochs} of {training.epochs} epochs"
        ours, papers = {**dict(config.learner.settings), **dict(config.training)}, {**dict(settings), **dict(training)}
        if differing := [key for key in papers if key != "epochs" and ours[key] != papers[key]]:
            yield f"other settings: {', '.join(differing)}"
    backbone = paper.learners[0].backbone
    if (config.backbone.method.name, config.backbone.settings) != (backbone.method.name, backbone.settings):
        yield "another backbone"


def _of_data(config: RunConfig, sets: Sequence[ImageSet]) -> Iterator[str]:
    benchmark, stream = OPENOOD[config.dataset.name], config.stream
    if stream.sizes != (benchmark.classes // benchmark.tasks,) * benchmark.tasks:
        yield "another split into tasks"
    if config.dataset.kept_labels:
        yield "classes left out"
    if list(stream.order) != sorted(stream.order):
        yield "another class order"
    official = {(name, "near") for name in benchmark.near} | {(name, "far") for name in benchmark.far}
    used = {(each["name"], each["role"]) for each in sets if each["role"] in ("near", "far") and each["official"]}
    if absent := sorted(name for name, _ in official - used):
        yield f"OOD sets left out: {', '.join(absent)}"
    if added := [
        e["name"] for e in sets if e["role"] in ("near", "far") and (e["name"], e["role"]) not in official & used
    ]:
        yield f"other OOD sets: {', '.join(added)}"
    if sampled := [each["name"] for each in sets if each["size"] < each["listed"]]:
        yield f"subsets of: {', '.join(sampled)}"
    if longer := [each["name"] for each in sets if each["official"] and each["listed"] > each["official"]]:
        yield f"longer lists than the official: {', '.join(longer)}"


def _of_evaluation(config: RunConfig, evaluation: Mapping[str, Any], paper: ContinualSuite) -> Iterator[str]:
    benchmark, format = OPENOOD[config.dataset.name], config.dataset.format
    theirs = (benchmark.image_size, False, benchmark.mean, benchmark.paper_std or benchmark.std, benchmark.augmentation)
    if (
        format.size,
        format.is_cropped,
        format.mean,
        format.std,
        format.augmentation,
    ) != theirs or format.added_settings:
        yield "another preprocessing"
    if conventions := config.dataset.conventions.recorded():
        yield f"other conventions: {', '.join(key.removeprefix('dataset.') for key in conventions)}"
    if evaluation["dataset.test_list"] != "paper":
        yield "tested without the val list"
    calibration = paper.calibrations[0].resolved(benchmark.classes).flat("calibration")
    if any(evaluation[key] != value for key, value in calibration.items()):
        yield "another calibration memory"
