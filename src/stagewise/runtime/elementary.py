"""exp and log to a few ulps, with the same result at every width and on every processor.

Those of NumPy and of the C library vary with the instructions at hand, so no number that enters a
model comes from them. The polynomials here fuse each multiplication with its addition, always;
nothing else in the package is ever fused.
"""

import math

import numpy as np

from stagewise.runtime.arrays import Array
from stagewise.runtime.jit import helper, kernel
from stagewise.runtime.vectors import Vector, as_bits, from_bits, fused_multiply_add, splat, where

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # ln 2, the first part short
_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in the lowest bits
_TINY = float(np.finfo(float).tiny)


def _bits(value: float) -> int:
    return int(np.float64(value).view(np.int64))


# The coefficients of two series, from the highest power down.
_EXP = tuple(1 / math.factorial(power) for power in reversed(range(13)))
_ATANH = tuple(2 / (2 * power + 1) for power in reversed(range(10)))
_ROUNDER_BITS, _ROOT_TWO_BITS = _bits(_ROUNDER), _bits(1.0) - _bits(math.sqrt(0.5))
_LN2, _LOG2_E = math.log(2), 1 / math.log(2)


@helper
def _polynomial(x: Vector, coefficients: tuple[float, ...]) -> Vector:
    """By Horner's rule."""
    total = fused_multiply_add(x, coefficients[0], coefficients[1])
    for coefficient in coefficients[2:]:
        total = fused_multiply_add(total, x, coefficient)
    return total


@helper
def _power_of_two(shifted: Vector) -> Vector:
    """2ⁿ, from n + _ROUNDER."""
    return from_bits((as_bits(shifted) + 1023) << 52)


@helper
def _nearest_exponent(x: Vector) -> Vector:
    """n + 1023 + _ROUNDER, for the n that puts x / 2ⁿ between √½ and √2."""
    return from_bits((as_bits(x) + _ROOT_TWO_BITS) >> 52 | _ROUNDER_BITS)


@helper
def exp(x: Vector) -> Vector:
    """eˣ = 2ⁿ·eʳ with |r| ≤ ½ ln 2. `x` is clamped to ±700."""
    x = where(x > 700.0, 700.0, where(x < -700.0, -700.0, x))
    shifted = x * _LOG2_E + _ROUNDER
    n = shifted - _ROUNDER
    return _polynomial(x - n * _LN2_HIGH - n * _LN2_LOW, _EXP) * _power_of_two(shifted)


@helper
def log(x: Vector) -> Vector:
    """ln x = n ln 2 + 2 atanh((x - 2ⁿ) / (x + 2ⁿ)), for a positive x."""
    shifted = _nearest_exponent(x) - 1023.0
    power = _power_of_two(shifted)
    ratio = (x - power) / (x + power)
    return (shifted - _ROUNDER) * _LN2 + ratio * _polynomial(ratio * ratio, _ATANH)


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
