"""Independent random streams, so that no stage of a run moves another's numbers."""

import numpy as np


def random_stream(seed: int, stage: str, *position: int) -> np.random.Generator:
    """The stream of one stage of one seed, at a position such as a task and an epoch."""
    name = stage.encode()
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(len(name), *name, *position)))


def derived_seed(seed: int, stage: str, *position: int) -> int:
    """A seed for another library's generator."""
    return int(random_stream(seed, stage, *position).integers(2**63))
