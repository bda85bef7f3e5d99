"""Sums of floats that do not depend on how the terms are ordered or shared out.

A term is cut into digits of 32 bits, at places that are fixed once and for all, and each place is
summed in integers. The sum is read from the highest place that any term reaches and the two below
it, so each term is kept to within 2⁻⁶⁴ of the largest.
"""

import math

import numpy as np

from stagewise.runtime.arrays import Array, aligned_zeros
from stagewise.runtime.jit import helper, kernel
from stagewise.runtime.network import Network
from stagewise.runtime.reductions import LANES, larger, largest, total
from stagewise.runtime.vectors import Vector, load, magnitude, rounded, splat
from stagewise.runtime.views import with_padding

_BITS, _LOWEST_BIT = 32, -992
NOT_FINITE = 67  # past the places of finite terms
SUM, REACHED = 0, 1


def allocate_places(n_threads: int) -> Array:
    """(threads, places, 2): the sum of a place's digits, and how often it was the highest."""
    return aligned_zeros((n_threads, NOT_FINITE + 1, 2), np.int64)


@helper
def place_of(largest_term: float) -> tuple[int, float]:
    """The highest place that such terms reach, and the power of two that makes it the units'."""
    place = max((math.frexp(max(largest_term, 1e-300))[1] - _LOWEST_BIT) // _BITS, 2)
    return place, math.ldexp(1.0, -_LOWEST_BIT - _BITS * place)


@helper
def digits_of(scaled: Vector) -> tuple[Vector, Vector, Vector]:
    second = (scaled - rounded(scaled)) * 2.0**_BITS
    third = (second - rounded(second)) * 2.0**_BITS
    return rounded(scaled), rounded(second), rounded(third)


@helper
def add_terms(terms: Array, places: Array) -> None:
    """Add up to 2²⁰ terms, padded with zeros to whole vectors, to one thread's places."""
    terms = with_padding(terms, -len(terms) % LANES)
    tops = high = middle = low = splat(0.0, LANES)
    for at in range(0, len(terms), LANES):
        tops = larger(magnitude(load(terms, at, LANES)), tops)
    place, scale = place_of(largest(tops))
    for at in range(0, len(terms), LANES):
        first, second, third = digits_of(load(terms, at, LANES) * scale)
        high, middle, low = high + first, middle + second, low + third
    sums = (total(high), total(middle), total(low))
    places[place if math.isfinite(sums[2]) else NOT_FINITE, REACHED] += 1
    for below in range(3):
        places[place - below, SUM] += np.int64(sums[below])


def take_sum(places: Array, network: Network) -> float:
    """The sum over all threads and processes, or ∞ if a term was not finite. Clears the places."""
    network.allreduce_shares(places)
    return _take_sum(places)


@kernel
def _take_sum(places: Array) -> float:
    """Read the three highest places, summed over the threads, and clear them all."""
    result, highest = 0.0, -1
    for place in range(NOT_FINITE, -1, -1):
        digits = 0
        for thread in range(len(places)):
            if places[thread, place, REACHED] and highest < 0:
                highest = place
            digits += places[thread, place, SUM]
            places[thread, place, SUM] = places[thread, place, REACHED] = 0
        if 0 <= highest - place < 3:
            result += math.ldexp(float(digits), _LOWEST_BIT + _BITS * place)
    return math.inf if highest == NOT_FINITE else result
