"""Sums and maxima for compiled code, over a fixed number of lanes and so in a fixed order."""

from stagewise.runtime.arrays import Array
from stagewise.runtime.jit import helper
from stagewise.runtime.vectors import Vector, load, splat, where


@helper
def larger(first: Vector, second: Vector) -> Vector:
    return where(first > second, first, second)


@helper
def total(values: Array) -> float:
    whole = len(values) // 8 * 8
    sums = splat(0.0, 8)
    for start in range(0, whole, 8):
        sums = sums + load(values, start, 8)
    result = 0.0
    for lane in range(8):
        result += sums[lane]
    for value in values[whole:]:
        result += value
    return result


@helper
def largest(values: Array, absolute: bool) -> float:
    whole = len(values) // 16 * 16
    tops = splat(values[0], 16)
    for start in range(0, whole, 16):
        lanes = load(values, start, 16)
        tops = larger(larger(lanes, 0.0 - lanes) if absolute else lanes, tops)
    result = values[0]
    for lane in range(16):
        result = max(result, tops[lane])
    for value in values[whole:]:
        result = max(result, abs(value) if absolute else value)
    return result
