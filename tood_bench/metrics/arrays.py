"""The check that every metric makes of its input."""

import numpy as np
from numpy.typing import ArrayLike

from tood_bench.errors import UserError
from tood_bench.outputs import Floats


def finite_vector(values: ArrayLike, name: str) -> Floats:
    vector = np.asarray(values, dtype=np.float64)
    if vector.ndim != 1 or not vector.size:
        raise UserError(f"The {name} must be one number for each item, but have the shape {vector.shape}.")
    if bad := int(np.count_nonzero(~np.isfinite(vector))):
        raise UserError(f"{bad:,} of the {len(vector):,} {name} are NaN or infinite.")
    return vector
