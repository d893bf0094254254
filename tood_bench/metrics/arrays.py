"""The check that every metric makes of its input."""

import numpy as np
from numpy.typing import ArrayLike

from tood_bench.errors import UserError
from tood_bench.outputs import Floats


def finite_vector(values: ArrayLike, name: str) -> Floats:
    return _finite(values, name, 1, "one number for each item")


def finite_matrix(values: ArrayLike, name: str) -> Floats:
    return _finite(values, name, 2, "a matrix")


def _finite(values: ArrayLike, name: str, axes: int, form: str) -> Floats:
    array = np.asarray(values, dtype=np.float64)
    if array.ndim != axes or not array.size:
        raise UserError(f"The {name} must be {form}, but have the shape {array.shape}.")
    if bad := int(np.count_nonzero(~np.isfinite(array))):
        raise UserError(f"{bad:,} of the {array.size:,} {name} are NaN or infinite.")
    return array
