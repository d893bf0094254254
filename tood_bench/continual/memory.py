"""Which images a calibration memory holds, and how they are augmented."""

import numpy as np

from tood_bench.continual.calibration import CalibrationSettings
from tood_bench.continual.config import RunConfig
from tood_bench.data.listing import rank_within_class
from tood_bench.outputs import Integers
from tood_bench.seeds import derived_seed, random_stream


def shuffled_rows(config: RunConfig, columns: Integers, checkpoint: int) -> Integers:
    """Those of the seen classes. A class's order never changes, so its subsets nest."""
    rows = random_stream(config.seed, "calibration memory").permutation(len(columns))
    return rows[columns[rows] < config.stream.seen(checkpoint)]


def within_quota(ranked: Integers, columns: Integers, quota: int) -> Integers:
    return np.sort(ranked[rank_within_class(columns[ranked]) < quota])


def augmentation_seed(config: RunConfig, calibration: CalibrationSettings, checkpoint: int) -> int | None:
    return derived_seed(config.seed, "memory augmentation", checkpoint) if calibration.augment else None
