"""Class probabilities from scores."""

import numpy as np

from stagewise.runtime.arrays import Array
from stagewise.runtime.jit import helper, kernel
from stagewise.runtime.scalars import exp


@helper
def write_softmax(scores: Array, scale: float, result: Array) -> None:
    """softmax(scale · scores) for each row. A lone score stands against a zero for class 0."""
    n_rows, n_classes = result.shape
    lone = scores.shape[1] == 1
    for row in range(n_rows):
        out = result[row]
        top = 0.0 if lone else scores[row, 0]
        for k in range(n_classes):
            out[k] = (scores[row, 0] if k else 0.0) if lone else scores[row, k]
            top = max(top, out[k])
        for k in range(n_classes):
            out[k] -= top
    flat = result.reshape(result.size)
    for index in range(len(flat)):
        flat[index] = exp(scale * flat[index])
    for row in range(n_rows):
        out, total = result[row], 0.0
        for k in range(n_classes):
            total += out[k]
        for k in range(n_classes):
            out[k] /= total


def probabilities(scores: Array, scale: float) -> Array:
    result = np.empty((len(scores), max(scores.shape[1], 2)))
    _softmax(np.ascontiguousarray(scores), scale, result)
    return result


@kernel
def _softmax(scores: Array, scale: float, result: Array) -> None:
    write_softmax(scores, scale, result)
