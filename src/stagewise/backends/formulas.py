"""The arithmetic of a row that is not one loss's own formula. Every back end compiles the same."""

import numpy as np

from stagewise.runtime.arrays import Array
from stagewise.runtime.jit import helper
from stagewise.runtime.reductions import LANES, larger
from stagewise.runtime.scalars import nearest_integer
from stagewise.runtime.vectors import Vector, load, splat, where

SIGN = np.uint64(2**63)


@helper
def softmax_derivatives(p: Vector, is_own_class: Vector, weight: Vector) -> tuple[Vector, Vector]:
    return weight * (p - where(is_own_class, 1.0, 0.0)), weight * p * (1.0 - p)


@helper
def exponential_margin(
    scores: Array, n_scores: int, stride: int, row: int, labels: Vector
) -> tuple[Vector, Vector]:
    """y·f for two classes, or f_y / (K - 1) for more; and whether the highest score is right."""
    best = load(scores, row, LANES)
    if n_scores == 1:
        return where(labels > 0, best, 0.0 - best), where(best > 0, 1.0, 0.0) == labels
    own, predicted = best, splat(0.0, LANES)
    for k in range(1, n_scores):
        score = load(scores, k * stride + row, LANES)
        own, predicted = where(labels == k, score, own), where(score > best, k, predicted)
        best = larger(score, best)
    return own / (n_scores - 1), predicted == labels


@helper
def ordered_key(value: float) -> np.uint64:
    """An integer that is ordered as the floats are."""
    bits = np.float64(value).view(np.int64)
    return np.uint64(bits) ^ (np.uint64(bits >> 63) | SIGN)


@helper
def huber_pull(error: float, delta: float, weight: float) -> tuple[int, int]:
    """A row's two terms of `Rows.sum_pulls`, from its weight in quanta."""
    pull = error * (1 / delta)
    clipped = min(max(pull, -1.0), 1.0)
    return nearest_integer(clipped * weight), nearest_integer(weight if abs(pull) <= 1 else 0.0)
