"""Scalar functions for compiled code, free of calls and branches so that loops vectorise."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from stagewise.runtime.jit import helper, intrinsic
from stagewise.runtime.llvm import DOUBLE, INT64, call

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # ln 2, the first part short
_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in the lowest bits
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13))
_ATANH_SERIES = tuple(2 / (2 * power + 1) for power in range(10))
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@intrinsic
def _polynomial(_: Any, x: Any, coefficients: Any) -> Any:
    """Σ coefficients[i] · xⁱ: Horner's rule on the even and the odd powers side by side."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        square = builder.fmul(arguments[0], arguments[0])
        halves = []
        for parity in (1, 0):
            *lower, top = range(parity, len(coefficients), 2)
            total = builder.extract_value(arguments[1], top)
            for power in reversed(lower):
                term = builder.extract_value(arguments[1], power)
                total = call(builder, "llvm.fmuladd.f64", DOUBLE, [total, square, term])
            halves.append(total)
        return call(builder, "llvm.fmuladd.f64", DOUBLE, [arguments[0], *halves])

    return types.float64(types.float64, coefficients), generate


@helper
def exp(x: float) -> float:
    """eˣ = 2ⁿ·eʳ with |r| ≤ ½ ln 2, to a few ulps. `x` is clamped to ±700."""
    x = x if x > -700.0 else -700.0
    x = x if x < 700.0 else 700.0
    shifted = x * (1 / math.log(2)) + _ROUNDER
    n = shifted - _ROUNDER
    two_to_n = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    return _polynomial(x - n * _LN2_HIGH - n * _LN2_LOW, _EXP_SERIES) * two_to_n


@helper
def log(x: float) -> float:
    """ln x = n ln 2 + 2 atanh((m - 1) / (m + 1)) for a positive x = 2ⁿ·m, with m near 1."""
    bits = np.float64(x).view(np.int64)
    n = (bits - _SQRT_HALF_BITS) >> 52
    m = np.int64(bits - (n << 52)).view(np.float64)
    ratio = (m - 1.0) / (m + 1.0)
    return np.float64(np.int32(n)) * math.log(2) + ratio * _polynomial(ratio * ratio, _ATANH_SERIES)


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


@helper
def mix(key: int, salt: int) -> int:
    """A hash of two integers, in [0, 2⁶³). Every random choice in a tree comes from it."""
    bits = np.uint64(key) + np.uint64(salt + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(1))  # type: ignore[return-value]
