"""The three identities. Each hashes the one above it and what it adds, and nothing that changes no result."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

from tood_bench.calibrators.catalog import PAPER_CALIBRATORS
from tood_bench.continual.calibration import CalibrationSettings
from tood_bench.continual.config import RunConfig
from tood_bench.continual.freshness import contents_of, recorded_files
from tood_bench.continual.paper import caveats
from tood_bench.data.listing import Listing
from tood_bench.files import file_digest
from tood_bench.learners import catalog
from tood_bench.networks.catalog import PretrainedSettings
from tood_bench.records import Evaluation, ImageSet, Run, Score
from tood_bench.settings import digest
from tood_bench.suite.methods import ConfiguredMethod


def run_record(config: RunConfig, *, is_amended: bool) -> Run:
    dataset, format = config.dataset, config.dataset.format
    images = [format.size, format.mean, format.std, format.augmentation, *format.added_settings.items()]
    data = [dataset.name, dataset.train.fingerprint, images, config.stream.order, config.stream.sizes]
    method = [config.backbone.identity(), config.learner.identity(), config.training.changed(), config.precision]
    shared = {"training:shared": str(catalog.TRAINING_VERSION)} if catalog.TRAINING_VERSION > 1 else {}
    method += [*shared.items(), *(["amended"] if is_amended else [])]
    weights = _own_weights(config.backbone)
    method += weights.items()
    settings = {
        **_stream_settings(config),
        "dataset.train_per_class": dataset.settings.train_per_class
        if len(dataset.train) < dataset.train.listed
        else None,
        "dataset.image_size": format.size,
        "dataset.mean": list(format.mean),
        "dataset.std": list(format.std),
        "dataset.augmentation": format.augmentation,
        **{f"dataset.{key}": value for key, value in format.added_settings.items()},
        "backbone.name": config.backbone.method.name,
        **config.backbone.settings.flat("backbone"),
        **weights,
        **config.training.flat("training"),
        **config.learner.settings.flat("learner"),
        "precision": config.precision,
        "fingerprint.train": dataset.train.fingerprint,
    }
    methods = {"learner": config.learner.method, "backbone": config.backbone.method}
    return Run(
        id=digest([data, method, config.seed, settings["dataset.class_order"]]),
        kind="continual",
        dataset=dataset.name,
        learner=config.learner.method.name,
        seed=config.seed,
        tasks=config.stream.tasks,
        settings=settings,
        methods={f"{kind}:{each.name}": each.version for kind, each in methods.items()} | shared,
    )


def evaluation_record(run: Run, config: RunConfig, calibration: CalibrationSettings, test: Listing) -> Evaluation:
    dataset, is_held_out = config.dataset, calibration.source == "held_out"
    ood = [[group, listing.name, listing.fingerprint] for group, listing in dataset.ood]
    tested = [test.fingerprint, *([dataset.val.fingerprint] if is_held_out and dataset.val else [])]
    shrinking = {f"dataset.{key}": value for key, value in dataset.format.shrinking.items()}
    added = dataset.conventions.recorded() | shrinking
    is_limited = any(len(listing) < listing.listed for _, listing in dataset.ood)
    settings = {
        "dataset.near": [listing.name for group, listing in dataset.ood if group == "near"],
        "dataset.far": [listing.name for group, listing in dataset.ood if group == "far"],
        "dataset.test_per_class": dataset.settings.test_per_class if len(test) < test.listed else None,
        "dataset.ood_limit": dataset.settings.ood_limit if is_limited else None,
        "dataset.preprocessing": dataset.settings.preprocessing,
        "dataset.test_list": "openood" if test.listed == dataset.test_without_val.listed else "paper",
        **added,
        **calibration.flat("calibration"),
        "fingerprint.test": test.fingerprint,
        "fingerprint.ood": digest(ood),
    }
    sets = [
        _image_set("train", dataset.train),
        _image_set("test", test),
        *(_image_set(group, listing) for group, listing in dataset.ood),
    ]
    used = [
        dataset.train,
        test,
        *(each for _, each in dataset.ood),
        *([dataset.val] if is_held_out and dataset.val else []),
    ]
    own = digest([run.id, tested, ood, dataset.format.is_cropped, calibration.changed(), *added.items()])
    return Evaluation(own, run.id, settings, sets, caveats(config, settings, sets), recorded_files(*used))


def score_record(evaluation: Evaluation, calibrator: ConfiguredMethod, validation: Sequence[Listing] = ()) -> Score:
    tuned_on = [[each.fingerprint, contents_of(each).digest] for each in validation] if calibrator.candidates else []
    method, changed = calibrator.method, calibrator.settings.changed()
    differing = [f"{key} differs from the paper's" for key in changed] if method.name in PAPER_CALIBRATORS else []
    if calibrator.candidates:
        differing = ["tuned on validation images, OOD ones among them"]
    own = digest([evaluation.id, calibrator.identity(), *tuned_on])
    return Score(own, evaluation.id, method.name, calibrator.recorded("calibrator"), method.version, differing)


def _stream_settings(config: RunConfig) -> dict[str, Any]:
    """One form for each stream, however the suite wrote it."""
    dataset, order, sizes = config.dataset, config.stream.order, config.stream.sizes
    class_order: object = dataset.settings.class_order
    if dataset.kept_labels:
        class_order = [dataset.kept_labels[label] for label in order]
    elif class_order != "shuffled" and list(order) == sorted(order):
        class_order = "label"
    is_uneven = len(set(sizes[1:])) > 1
    return {
        "dataset.tasks": len(sizes),
        "dataset.first_task": sizes[0] if sizes[0] != sizes[-1] and not is_uneven else None,
        **({"dataset.task_sizes": list(sizes)} if is_uneven else {}),
        "dataset.class_order": class_order,
    }


def _image_set(role: Literal["train", "test", "near", "far"], listing: Listing) -> ImageSet:
    return {
        "name": listing.name,
        "role": role,
        "size": len(listing),
        "listed": listing.listed,
        "official": listing.official,
        "fingerprint": listing.fingerprint,
    }


def _own_weights(backbone: ConfiguredMethod) -> dict[str, str]:
    """Pretrained weights from a user's folder count by their contents. The check before training finds missing ones."""
    path = backbone.settings.weights_file if isinstance(backbone.settings, PretrainedSettings) else None
    if path is None or not path.is_file():
        return {}
    status = path.stat()
    return {"backbone.weights_hash": _hash_of(path.absolute(), status.st_mtime_ns, status.st_ctime_ns)}


@cache
def _hash_of(path: Path, *times: int) -> str:
    return file_digest(path)[:8]
