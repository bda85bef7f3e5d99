"""exp and log to a few ulps, with the same result at every width and on every processor.

Those of NumPy and of the C library vary with the instructions at hand, so no number that enters a
model comes from them. The polynomials here fuse each multiplication with its addition, always;
nothing else in the package is ever fused.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir

from stagewise.runtime.arrays import Array
from stagewise.runtime.jit import helper, intrinsic, kernel
from stagewise.runtime.llvm import INT64, call
from stagewise.runtime.vectors import Vector, splat, where

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # ln 2, the first part short
_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in the lowest bits
_TINY = float(np.finfo(float).tiny)


def _bits(value: float) -> int:
    return int(np.float64(value).view(np.int64))


def _polynomial(coefficients: list[float]) -> Any:
    """The intrinsic for Σ coefficients[i] · xⁱ, by Horner's rule."""

    def evaluate(_: Any, x: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            kind = arguments[0].type
            *lower, total = (kind([each] * x.width) for each in coefficients)
            for term in reversed(lower):
                total = call(builder, f"llvm.fma.v{x.width}f64", kind, [total, arguments[0], term])
            return total

        return x(x), generate

    return intrinsic(evaluate)


_exp_series = _polynomial([1 / math.factorial(power) for power in range(13)])
_atanh_series = _polynomial([2 / (2 * power + 1) for power in range(10)])


@intrinsic
def _power_of_two(_: Any, shifted: Any) -> Any:
    """2ⁿ, from n + _ROUNDER."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integers = ir.VectorType(INT64, shifted.width)
        biased = builder.add(
            builder.bitcast(arguments[0], integers), integers([1023] * shifted.width)
        )
        return builder.bitcast(
            builder.shl(biased, integers([52] * shifted.width)), arguments[0].type
        )

    return shifted(shifted), generate


@intrinsic
def _nearest_exponent(_: Any, x: Any) -> Any:
    """n + 1023 + _ROUNDER, for the n that puts x / 2ⁿ between √½ and √2."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integers = ir.VectorType(INT64, x.width)
        offset = integers([_bits(1.0) - _bits(math.sqrt(0.5))] * x.width)
        bits = builder.add(builder.bitcast(arguments[0], integers), offset)
        biased = builder.lshr(bits, integers([52] * x.width))
        return builder.bitcast(
            builder.or_(biased, integers([_bits(_ROUNDER)] * x.width)), arguments[0].type
        )

    return x(x), generate


@helper
def exp(x: Vector) -> Vector:
    """eˣ = 2ⁿ·eʳ with |r| ≤ ½ ln 2. `x` is clamped to ±700."""
    x = where(x > 700.0, 700.0, where(x < -700.0, -700.0, x))
    shifted = x * (1 / math.log(2)) + _ROUNDER
    n = shifted - _ROUNDER
    return _exp_series(x - n * _LN2_HIGH - n * _LN2_LOW) * _power_of_two(shifted)


@helper
def log(x: Vector) -> Vector:
    """ln x = n ln 2 + 2 atanh((x - 2ⁿ) / (x + 2ⁿ)), for a positive x."""
    shifted = _nearest_exponent(x) - 1023.0
    power = _power_of_two(shifted)
    ratio = (x - power) / (x + power)
    return (shifted - _ROUNDER) * math.log(2) + ratio * _atanh_series(ratio * ratio)


@kernel
def scalar_exp(x: float) -> float:
    """`x` is clamped to ±700."""
    return exp(splat(x, 1))[0]


@kernel
def scalar_log(x: float) -> float:
    """Anything below the least normal number counts as that."""
    return log(splat(max(x, _TINY), 1))[0]


def array_exp(values: Array) -> Array:
    result = np.array(values, np.float64, order="C")
    _exp_in_place(result.reshape(-1))
    return result


def array_log(values: Array) -> Array:
    result = np.array(values, np.float64, order="C")
    _log_in_place(result.reshape(-1))
    return result


@kernel
def _exp_in_place(values: Array) -> None:
    """Replace each element of a flat array by its exponential."""
    for at in range(len(values)):
        values[at] = scalar_exp(values[at])


@kernel
def _log_in_place(values: Array) -> None:
    """Replace each element of a flat array by its logarithm."""
    for at in range(len(values)):
        values[at] = scalar_log(values[at])
