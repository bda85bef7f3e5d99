"""Evaluate a smooth loss over all rows: its mean, and each row's gradient and Hessian."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stagewise.boosting.rows import BLOCK, Rows, weights_at
from stagewise.runtime.arrays import Array, aligned_zeros
from stagewise.runtime.elementary import exp, log
from stagewise.runtime.jit import helper
from stagewise.runtime.reductions import LANES, larger, largest
from stagewise.runtime.summation import add_terms, allocate_places
from stagewise.runtime.tasks import Task
from stagewise.runtime.vectors import Vector, load, magnitude, splat, store, where

Formula = Callable[[Vector, Vector, float], tuple[Vector, Vector, Vector]]


class Derivatives(NamedTuple):
    """Gradients and Hessians carry the rows' weights."""

    target: Array
    weights: Array
    scores: Array
    gradients: Array
    hessians: Array
    losses: Array  # the places of their sum
    largest: Array  # (score, 3, block): |gradient|, Hessian, and the Hessian again
    scratch: Array  # (thread, 2, BLOCK)


def allocate_derivatives(rows: Rows) -> Derivatives:
    shape = rows.padded_scores.shape
    return Derivatives(
        rows.target,
        rows.weights,
        rows.padded_scores,
        aligned_zeros(shape, np.float64),
        aligned_zeros(shape, np.float64),
        allocate_places(rows.team.size),
        np.zeros((shape[0], 3, rows.n_blocks)),
        aligned_zeros((rows.team.size, 2, BLOCK), np.float64),
    )


@helper
def _keep(
    into: Derivatives, at: int, gradient: Vector, hessian: Vector, tops: tuple[Vector, Vector]
) -> tuple[Vector, Vector]:
    store(into.gradients, at, gradient)
    store(into.hessians, at, hessian)
    return larger(magnitude(gradient), tops[0]), larger(hessian, tops[1])


@helper
def _note_largest(into: Derivatives, score: int, block: int, tops: tuple[Vector, Vector]) -> None:
    into.largest[score, 0, block] = largest(tops[0])
    into.largest[score, 1, block] = into.largest[score, 2, block] = largest(tops[1])


def pointwise(formula: Formula) -> Task:
    """Compile `formula(y, f, parameter) -> (loss, gradient, hessian)`, all of them vectors."""
    compiled = helper(formula)

    def evaluate(block: int, worker: int, into: Derivatives, parameters: Array) -> None:
        n_rows, zero = len(into.target), splat(0.0, LANES)
        start, losses = block * BLOCK, into.scratch[worker, 0, : n_rows - block * BLOCK]
        for k in range(len(into.scores)):
            tops = (zero, zero)
            for row in range(start, start + len(losses), LANES):
                at, y = k * into.scores.shape[1] + row, zero + load(into.target, row, LANES)
                loss, gradient, hessian = compiled(y, load(into.scores, at, LANES), parameters[k])
                weight = weights_at(into.weights, row, n_rows)
                store(losses, row - start, weight * loss)
                tops = _keep(into, at, weight * gradient, weight * hessian, tops)
            _note_largest(into, k, block, tops)
            add_terms(losses, into.losses[worker])

    # Numba names a cache entry and a symbol after the function, so each closure needs its own.
    evaluate.__qualname__ = f"pointwise.{formula.__name__}"
    return Task(evaluate)


@Task
def softmax_deviance(block: int, worker: int, into: Derivatives, _: Array) -> None:
    """loss = -ln p_y, gradient = p_k - [y = k], hessian = p_k (1 - p_k), for p = softmax(f)."""
    start, (n_classes, stride), n_rows = block * BLOCK, into.scores.shape, len(into.target)
    rows, zero = range(0, min(BLOCK, n_rows - start), LANES), splat(0.0, LANES)
    highest, sums = into.scratch[worker, 0], into.scratch[worker, 1]
    for k in range(n_classes):
        for row in rows:
            scores = load(into.scores, k * stride + start + row, LANES)
            store(highest, row, larger(scores, load(highest, row, LANES)) if k else scores)
    for k in range(n_classes):
        for row in rows:
            at = k * stride + start + row
            power = exp(load(into.scores, at, LANES) - load(highest, row, LANES))
            store(into.gradients, at, power)
            store(sums, row, power + load(sums, row, LANES) if k else power)
    for row in range(min(BLOCK, n_rows - start)):
        highest[row] -= into.scores[into.target[start + row], start + row]
    for row in rows:
        loss = load(highest, row, LANES) + log(load(sums, row, LANES))
        store(highest, row, weights_at(into.weights, start + row, n_rows) * loss)
        store(sums, row, 1.0 / load(sums, row, LANES))
    add_terms(highest[: n_rows - start], into.losses[worker])
    for k in range(n_classes):
        tops = (zero, zero)
        for row in rows:
            at, weight = k * stride + start + row, weights_at(into.weights, start + row, n_rows)
            p = load(into.gradients, at, LANES) * load(sums, row, LANES)
            truth = where(load(into.target, start + row, LANES) == k, 1.0, zero)
            tops = _keep(into, at, weight * (p - truth), weight * p * (1.0 - p), tops)
        _note_largest(into, k, block, tops)
