"""Sums and maxima of vectors."""

from typing import Any

import numpy as np
from numba import types

from stagewise.runtime.jit import helper, intrinsic
from stagewise.runtime.llvm import DOUBLE, call
from stagewise.runtime.vectors import Vector, load, where

LANES = 32  # in passes over rows: several registers, to hide the latency of long formulas
_RAMP = np.arange(float(LANES))


@helper
def larger(first: Vector, second: Vector) -> Vector:
    """`second` where `first` is NaN."""
    return where(first > second, first, second)


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """For whole numbers, since they are added in any order."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{lanes.width}f64"
        return call(builder, name, DOUBLE, [DOUBLE(0.0), *arguments], "reassoc")

    return types.float64(lanes), generate


@intrinsic
def largest(_: Any, lanes: Any) -> Any:
    """No lane may be NaN."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name = f"llvm.vector.reduce.fmax.v{lanes.width}f64"
        return call(builder, name, DOUBLE, arguments, "nnan")

    return types.float64(lanes), generate


@helper
def first_lanes(count: int) -> Vector:
    """The mask of the lanes below `count`."""
    return count > load(_RAMP, 0, LANES)
