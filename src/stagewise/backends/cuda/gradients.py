"""Kernels that evaluate a loss over all rows.

Scores, gradients and Hessians are (score, row). `weights` has a value for each row, or just one for
all. `largest` is (score, 2): the largest |gradient|, and Hessian. `losses` is an `ExactSum`'s.
"""

import functools

import numpy as np
from numba import cuda

from stagewise.backends.cuda.blocks import (
    TILE_ROWS,
    add_terms,
    raise_to_maximum,
    thread_items,
    tile_starts,
)
from stagewise.backends.cuda.device import DeviceArray, Kernel
from stagewise.backends.cuda.porting import THREADS, device_function, int64, multiply, unfused
from stagewise.backends.formulas import exponential_margin, softmax_derivatives
from stagewise.backends.interface import Formula
from stagewise.runtime.elementary import exp, log


@device_function
def weight_of(weights: DeviceArray, row: int) -> float:
    return weights[row if len(weights) > 1 else 0]


@functools.cache
def pointwise(formula: Formula) -> Kernel:
    compiled = device_function(unfused(formula))

    def evaluate(
        target: DeviceArray,
        weights: DeviceArray,
        scores: DeviceArray,
        gradients: DeviceArray,
        hessians: DeviceArray,
        largest: DeviceArray,
        losses: DeviceArray,
        parameters: DeviceArray,
    ) -> None:
        n_rows, terms = len(scores) // len(parameters), cuda.shared.array(TILE_ROWS, np.float64)
        room = cuda.shared.array(THREADS, np.int64)
        for start in tile_starts(n_rows):
            stop = min(start + TILE_ROWS, n_rows)
            for k in range(len(parameters)):
                top_gradient = top_hessian = 0.0
                for row in thread_items(start, stop):
                    at, weight = k * n_rows + row, weight_of(weights, row)
                    y = float(target[at if len(target) > n_rows else row])
                    if y != y:
                        y = weight = 0.0
                    loss, gradient, hessian = compiled(y, scores[at], parameters[k])
                    terms[row - start] = weight * loss
                    gradients[at], hessians[at] = weight * gradient, weight * hessian
                    top_gradient = max(top_gradient, abs(weight * gradient))
                    top_hessian = max(top_hessian, weight * hessian)
                raise_to_maximum(largest, 2 * k, top_gradient, room)
                raise_to_maximum(largest, 2 * k + 1, top_hessian, room)
                add_terms(terms, stop - start, losses, room)

    return Kernel(evaluate)


@Kernel
def softmax(
    target: DeviceArray,
    weights: DeviceArray,
    scores: DeviceArray,
    gradients: DeviceArray,
    hessians: DeviceArray,
    largest: DeviceArray,
    losses: DeviceArray,
) -> None:
    n_rows, n_classes = len(target), len(scores) // len(target)
    terms = cuda.shared.array(TILE_ROWS, np.float64)
    inverses = cuda.shared.array(TILE_ROWS, np.float64)
    room = cuda.shared.array(THREADS, np.int64)
    for start in tile_starts(n_rows):
        stop = min(start + TILE_ROWS, n_rows)
        for row in thread_items(start, stop):
            highest, total = scores[row], 0.0
            for k in range(1, n_classes):
                highest = max(highest, scores[k * n_rows + row])
            for k in range(n_classes):
                gradients[k * n_rows + row] = power = exp(scores[k * n_rows + row] - highest)
                total += power
            loss = highest - scores[int64(target[row]) * n_rows + row] + log(total)
            terms[row - start], inverses[row - start] = weight_of(weights, row) * loss, 1.0 / total
        add_terms(terms, stop - start, losses, room)
        for k in range(n_classes):
            top_gradient = top_hessian = 0.0
            for row in thread_items(start, stop):
                at = k * n_rows + row
                p = multiply(gradients[at], inverses[row - start])
                gradient, hessian = softmax_derivatives(
                    p, target[row] == k, weight_of(weights, row)
                )
                gradients[at], hessians[at] = gradient, hessian
                top_gradient, top_hessian = (
                    max(top_gradient, abs(gradient)),
                    max(top_hessian, hessian),
                )
            raise_to_maximum(largest, 2 * k, top_gradient, room)
            raise_to_maximum(largest, 2 * k + 1, top_hessian, room)


@Kernel
def take_logs(
    target: DeviceArray,
    weights: DeviceArray,
    log_weights: DeviceArray,
    scores: DeviceArray,
    logs: DeviceArray,
    top: DeviceArray,
    wrong: DeviceArray,
) -> None:
    """ln(weight · exponential loss) of each row, their maximum, and the wrong rows' weight."""
    n_rows, n_scores = len(target), len(scores) // len(target)
    terms = cuda.shared.array(TILE_ROWS, np.float64)
    room = cuda.shared.array(THREADS, np.int64)
    for start in tile_starts(n_rows):
        stop, own_top = min(start + TILE_ROWS, n_rows), -np.inf
        for row in thread_items(start, stop):
            margin, is_right = exponential_margin(
                scores, n_scores, n_rows, row, np.float64(target[row])
            )
            logs[row] = weight_of(log_weights, row) - margin
            own_top = max(own_top, logs[row])
            terms[row - start] = 0.0 if is_right else weight_of(weights, row)
        raise_to_maximum(top, 0, own_top, room)
        add_terms(terms, stop - start, wrong, room)


@Kernel
def exponentiate(logs: DeviceArray, top: DeviceArray, total: DeviceArray) -> None:
    """Turn those logarithms into weights, and sum them."""
    terms = cuda.shared.array(TILE_ROWS, np.float64)
    room = cuda.shared.array(THREADS, np.int64)
    for start in tile_starts(len(logs)):
        stop = min(start + TILE_ROWS, len(logs))
        for row in thread_items(start, stop):
            logs[row] = terms[row - start] = exp(logs[row] - top[0])
        add_terms(terms, stop - start, total, room)


@Kernel
def add_powers(values: DeviceArray, size: int, squared: bool, total: DeviceArray) -> None:
    """Sum `size` values, or their squares. A lone value stands for that many."""
    terms = cuda.shared.array(TILE_ROWS, np.float64)
    room = cuda.shared.array(THREADS, np.int64)
    for start in tile_starts(size):
        stop = min(start + TILE_ROWS, size)
        for at in thread_items(start, stop):
            value = weight_of(values, at)
            terms[at - start] = value * value if squared else value
        add_terms(terms, stop - start, total, room)
