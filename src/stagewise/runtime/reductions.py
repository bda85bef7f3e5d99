"""Sums and maxima of vectors, in a fixed order."""

import numpy as np

from stagewise.runtime.jit import helper
from stagewise.runtime.vectors import Vector, load, where

LANES = 16  # in passes over rows: several registers, to hide the latency of long formulas
_RAMP = np.arange(float(LANES))


@helper
def larger(first: Vector, second: Vector) -> Vector:
    return where(first > second, first, second)


@helper
def total(lanes: Vector) -> float:
    result = 0.0
    for lane in range(LANES):
        result += lanes[lane]
    return result


@helper
def largest(lanes: Vector) -> float:
    result = lanes[0]
    for lane in range(1, LANES):
        result = max(result, lanes[lane])
    return result


@helper
def first_lanes(count: int) -> Vector:
    """The mask of the lanes below `count`."""
    return count > load(_RAMP, 0, LANES)
