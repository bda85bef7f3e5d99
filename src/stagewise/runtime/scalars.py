"""Small operations that Numba lacks."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from stagewise.runtime.arrays import Array
from stagewise.runtime.checking import element_pointer
from stagewise.runtime.jit import helper, intrinsic
from stagewise.runtime.llvm import INT64, call


@intrinsic
def nearest_integer(_: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return call(builder, "llvm.llrint.i64.f64", INT64, arguments)

    return types.int64(types.float64), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.int64(types.uint64), generate


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


@intrinsic
def peek(_: Any, array: Any, index: Any) -> Any:
    """`array.flat[index]`, without the cost of allowing for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = element_pointer(context, builder, array, arguments[0], arguments[1])
        return context.unpack_value(builder, array.dtype, address)

    return array.dtype(array, types.intp), generate


@helper
def first_at_least(ordered: Array, value: float) -> int:
    """`np.searchsorted(ordered, value)`."""
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if ordered[np.uint64(middle)] < value else (low, middle)
    return low


@helper
def mix(key: int, salt: int) -> int:
    """A hash of two integers, in [0, 2⁶³). Every random choice in a tree comes from it."""
    bits = np.uint64(key) + np.uint64(salt + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(1))  # type: ignore[return-value]
