"""Evaluate a smooth loss over all rows: its mean, and each row's residual and Hessian."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stagewise.boosting.rows import BLOCK, Rows
from stagewise.runtime.arrays import Array, aligned_zeros
from stagewise.runtime.jit import helper
from stagewise.runtime.reductions import largest, total
from stagewise.runtime.scalars import exp, log
from stagewise.runtime.tasks import Task


class Buffers(NamedTuple):
    target: Array
    weights: Array
    scores: Array
    residuals: Array
    hessians: Array
    scratch: Array  # (thread, 2, BLOCK); the first row receives the losses
    summary: Array  # by block: the loss, then each score's largest |residual| and Hessian


class Derivatives:
    """Residuals are negative gradients. They and the Hessians carry the rows' weights."""

    def __init__(self, rows: Rows, task: Task, parameter: float) -> None:
        n_scores = len(rows.scores)
        self.residuals, self.hessians = (aligned_zeros(rows.scores.shape, float) for _ in range(2))
        self._rows, self._summary = rows, np.zeros((1 + 2 * n_scores, rows.n_blocks))
        buffers = Buffers(
            rows.data.target,
            rows.weights,
            rows.scores,
            self.residuals,
            self.hessians,
            aligned_zeros((rows.team.size, 2, BLOCK), np.float64),
            self._summary,
        )
        self._evaluate = rows.team.bind(task, buffers, parameter)

    def refresh(self) -> float:
        """Take in the current scores, and return the mean loss."""
        self._evaluate(self._rows.n_blocks)
        return float(self._summary[0].sum()) / self._rows.data.total_weight

    def largest(self) -> Array:
        """For each score, the largest |residual| and the largest Hessian."""
        return self._summary[1:].max(axis=1).reshape(-1, 2)


def pointwise(formula: Callable[[float, float, float], tuple[float, float, float]]) -> Task:
    """Compile `formula(y, f, parameter) -> (loss, residual, hessian)`, for one score per row."""
    compiled = helper(formula)

    def evaluate(block: int, worker: int, buffers: Buffers, parameter: float) -> None:
        start = block * BLOCK
        target, losses = buffers.target[start : start + BLOCK], buffers.scratch[worker, 0]
        for k in range(len(buffers.scores)):
            scores = buffers.scores[k, start:]
            residuals, hessians = buffers.residuals[k, start:], buffers.hessians[k, start:]
            for row in range(len(target)):
                losses[row], residuals[row], hessians[row] = compiled(
                    target[row], scores[row], parameter
                )
        _summarise(block, worker, buffers)

    # Numba names a cache entry and a symbol after the function, so each closure needs its own.
    evaluate.__qualname__ = f"pointwise.{formula.__name__}"
    return Task(evaluate)


@Task
def softmax_deviance(block: int, worker: int, buffers: Buffers, _: float) -> None:
    """loss = -ln p_y, residual = [y = k] - p_k, hessian = p_k (1 - p_k), for p = softmax(f)."""
    start, n_classes = block * BLOCK, len(buffers.scores)
    labels = buffers.target[start : start + BLOCK]
    tops, sums, n_rows = buffers.scratch[worker, 0], buffers.scratch[worker, 1], len(labels)
    for row in range(n_rows):
        tops[row], sums[row] = -np.inf, 0.0
    for k in range(n_classes):
        scores = buffers.scores[k, start:]
        for row in range(n_rows):
            tops[row] = scores[row] if scores[row] > tops[row] else tops[row]
    for k in range(n_classes):
        scores, powers = buffers.scores[k, start:], buffers.residuals[k, start:]
        for row in range(n_rows):
            powers[row] = exp(scores[row] - tops[row])
            sums[row] += powers[row]
    for row in range(n_rows):
        tops[row] -= buffers.scores[labels[row], start + row]
    for row in range(n_rows):
        tops[row] += log(sums[row])
        sums[row] = 1 / sums[row]
    for k in range(n_classes):
        residuals, hessians = buffers.residuals[k, start:], buffers.hessians[k, start:]
        for row in range(n_rows):
            p = residuals[row] * sums[row]
            residuals[row], hessians[row] = (1.0 if labels[row] == k else 0.0) - p, p * (1 - p)
    _summarise(block, worker, buffers)


@helper
def _weigh(values: Array, weights: Array) -> None:
    for row in range(len(weights)):
        values[row] *= weights[row]


@helper
def _summarise(block: int, worker: int, buffers: Buffers) -> None:
    start, stop = block * BLOCK, min(block * BLOCK + BLOCK, len(buffers.target))
    weights, losses = buffers.weights[start:stop], buffers.scratch[worker, 0, : stop - start]
    _weigh(losses, weights)
    buffers.summary[0, block] = total(losses)
    for k in range(len(buffers.scores)):
        residuals, hessians = buffers.residuals[k, start:stop], buffers.hessians[k, start:stop]
        _weigh(residuals, weights)
        _weigh(hessians, weights)
        buffers.summary[1 + 2 * k, block] = largest(residuals, True)
        buffers.summary[2 + 2 * k, block] = largest(hessians, False)
