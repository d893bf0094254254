"""What the checks of saved logits share: a sample that is quick to examine, and how finely it was rounded."""

import numpy as np

from tood_bench.outputs import Floats, Integers

FLOAT32 = 2.0**-20
"""A few of its roundings, since a computation makes more than one."""


def evenly(size: int, most: int) -> Integers:
    """At most so many of the numbers below `size`."""
    return np.linspace(0, size - 1, min(size, most)).astype(np.int64)


def resolution(values: Floats) -> float:
    """The relative gap between numbers, from the values themselves: half precision is often saved as float32."""
    values = values[evenly(len(values), 1000)].astype(np.float64)
    return max(_binary_resolution(values), _decimal_resolution(values))


def _binary_resolution(values: Floats) -> float:
    with np.errstate(over="ignore"):
        if not (values.astype(np.float32).view(np.uint32) & 0xFFFF).any():
            return 2.0**-7
        return 2.0**-10 if (values.astype(np.float16) == values).all() else FLOAT32


def _decimal_resolution(values: Floats) -> float:
    """Of numbers that have been through a text file."""
    for decimals in range(5):
        if values.any() and np.allclose(values.round(decimals), values, rtol=2e-7, atol=0):
            return 10.0**-decimals / float(np.abs(values).mean())
    return 0.0
