"""Every built-in detector that works on arrays: fitted on a memory, then scoring."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from inputs import Model
from pytorch_ood import detector as theirs
from sklearn.neighbors import KernelDensity, NearestNeighbors
from sklearn.preprocessing import normalize
from timing import Bench, Row, duration, timed

from tood_bench.calibrators import CALIBRATORS, Memory, Responses, calibrator


def _pytorch_ood(kind: type, memory: Memory, responses: Responses) -> None:
    detector = kind(None).fit_features(torch.from_numpy(memory.responses.features), torch.from_numpy(memory.labels))
    detector.predict_features(torch.from_numpy(responses.features))


def _neighbours(memory: Memory, responses: Responses) -> None:
    NearestNeighbors().fit(normalize(memory.responses.features)).kneighbors(normalize(responses.features))


def _density(memory: Memory, responses: Responses) -> None:
    KernelDensity().fit(memory.responses.features).score_samples(responses.features)


PEERS: dict[str, tuple[str, Callable[[Memory, Responses], None]]] = {
    "mds": ("pytorch-ood", partial(_pytorch_ood, theirs.Mahalanobis)),
    "rmds": ("pytorch-ood", partial(_pytorch_ood, theirs.RMD)),
    "knn": ("scikit-learn", _neighbours),
    "kde": ("scikit-learn", _density),
}


def rows(bench: Bench) -> Iterator[Row]:
    inputs = []
    for classes, width, remembered, images in bench.sizes(
        (4, 8, 40, 50), (10, 64, 200, 10_000), (100, 768, 700, 10_000)
    ):
        model = Model(classes, width, 2)
        inputs.append((model.memory(remembered), model.responses(np.arange(images) % classes)))
    size = f"{len(inputs[0][1]):,} images, {' / '.join(str(each.features.shape[1]) for _, each in inputs)} features"
    for name in CALIBRATORS.builtins:
        if not calibrator(name).needs <= {"features", "head"}:
            continue
        ours = [min(timed(partial(_scored, name, *each))() for _ in range(2)) for each in inputs]
        row = Row(f"`{name}`", "Python", size, duration(*ours))
        if name in PEERS:
            peer, work = PEERS[name]
            seconds = [timed(partial(work, *each))() for each in inputs]
            ratios = " / ".join(f"{above / below:.2g}" for above, below in zip(seconds, ours, strict=True))
            row = row._replace(peer=f"{peer}, {duration(*seconds)}", ratio=ratios)
        yield row


def _scored(name: str, memory: Memory, responses: Responses) -> None:
    calibrator(name).fitted(memory)(responses)
