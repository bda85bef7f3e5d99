"""Class probabilities from scores."""

import numpy as np

from stagewise.runtime.arrays import Array
from stagewise.runtime.elementary import exp
from stagewise.runtime.jit import helper, kernel
from stagewise.runtime.reductions import LANES
from stagewise.runtime.vectors import load, splat, store


@helper
def write_softmax(scores: Array, scale: float, result: Array) -> None:
    """softmax(scale · scores) for each row. A lone score stands against a zero for class 0."""
    n_rows, n_classes = result.shape
    lone = scores.shape[1] == 1
    for row in range(n_rows):
        out = result[row]
        if lone:
            out[0], out[1] = 0.0, scores[row, 0]
        else:
            for k in range(n_classes):
                out[k] = scores[row, k]
        top = out[0]
        for k in range(1, n_classes):
            top = max(top, out[k])
        for k in range(n_classes):
            out[k] -= top
    flat = result.reshape(result.size)
    whole = len(flat) // LANES * LANES
    for start in range(0, whole, LANES):
        store(flat, start, exp(load(flat, start, LANES) * scale))
    for index in range(whole, len(flat)):
        flat[index] = exp(splat(flat[index] * scale, 1))[0]
    for row in range(n_rows):
        out, total = result[row], 0.0
        for k in range(n_classes):
            total += out[k]
        for k in range(n_classes):
            out[k] /= total


def probabilities(scores: Array, scale: float) -> Array:
    """(rows, classes), from (rows, scores)."""
    result = np.empty((len(scores), max(scores.shape[1], 2)))
    _softmax(np.ascontiguousarray(scores), scale, result)
    return result


@kernel
def _softmax(scores: Array, scale: float, result: Array) -> None:
    """`write_softmax`, for Python to call."""
    write_softmax(scores, scale, result)
