"""Small operations that Numba lacks."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from stagewise.runtime.arrays import Array
from stagewise.runtime.jit import helper, intrinsic
from stagewise.runtime.llvm import INT32, INT64, call, element_pointer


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
    """`array[index]` with no bounds check, to look ahead into the memory after a view."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = element_pointer(context, builder, signature, arguments)
        return context.unpack_value(builder, array.dtype, address)

    return array.dtype(array, types.intp), generate


@intrinsic
def stack_words(_: Any, count: Any) -> Any:
    """A pointer to a literal `count` of uint32 on the stack, which can be indexed."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, INT32, size=count.literal_value)

    return types.CPointer(types.uint32)(count), generate


@helper
def first_at_least(ordered: Array, value: float) -> int:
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
