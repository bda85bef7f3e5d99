"""The exponential loss of every row, which is also its weight in the next round of AdaBoost.

Weights are computed from logarithms less their maximum, and the mean loss is kept as a logarithm,
because both underflow within hundreds of rounds.
"""

import math

import numpy as np

from stagewise.boosting.rows import BLOCK, Rows
from stagewise.runtime.arrays import Array, aligned_zeros
from stagewise.runtime.reductions import largest, total
from stagewise.runtime.scalars import exp
from stagewise.runtime.tasks import Task


class ExponentialLoss:
    weights: Array  # the largest is 1
    log_mean: float
    error: float  # the weighted share of rows that the scores get wrong

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self.weights = aligned_zeros((rows.data.n_rows,), np.float64)
        self._tops, self._wrong, self._sums = np.zeros((3, rows.n_blocks))
        scratch = aligned_zeros((rows.team.size, 2, BLOCK), np.float64)
        inputs = (rows.data.target, rows.weights, np.log(rows.weights), rows.scores)
        outputs = (self.weights, self._tops, self._wrong)
        self._take_logs = rows.team.bind(_take_logs, *inputs, scratch, *outputs)
        self.refresh()

    def refresh(self) -> None:
        rows = self._rows
        self._take_logs(rows.n_blocks)
        top = float(self._tops.max())
        rows.team.run(_exponentiate, rows.n_blocks, top, self.weights, self._sums)
        self.log_mean = top + math.log(self._sums.sum() / rows.data.total_weight)
        self.error = float(self._wrong.sum()) / rows.data.total_weight

    @property
    def mean(self) -> float:
        return math.exp(min(self.log_mean, 700.0))


@Task
def _take_logs(
    block: int,
    worker: int,
    target: Array,
    weights: Array,
    log_weights: Array,
    scores: Array,
    scratch: Array,
    all_logs: Array,
    tops: Array,
    wrong_weights: Array,
) -> None:
    """The loss is exp(-y f) for two classes, and exp(-f_y / (K - 1)) for more."""
    start, stop = block * BLOCK, block * BLOCK + BLOCK
    labels, logs = target[start:stop], all_logs[start:stop]
    own, wrong = scratch[worker, 0], scratch[worker, 1, : len(labels)]
    if len(scores) == 1:
        for row, score in enumerate(scores[0, start:stop]):
            logs[row] = -score if labels[row] else score
            wrong[row] = 1.0 if (score > 0) != (labels[row] > 0) else 0.0
    else:
        for row in range(len(labels)):
            own[row], wrong[row] = scores[labels[row], start + row], 0.0
            logs[row] = -own[row] / (len(scores) - 1)
        for k in range(len(scores)):
            others = scores[k, start:]
            for row in range(len(labels)):
                wins = (others[row] > own[row]) | ((others[row] == own[row]) & (k < labels[row]))
                wrong[row] = 1.0 if wins else wrong[row]
    first_weights, first_logs = weights[start:stop], log_weights[start:stop]
    for row in range(len(first_weights)):
        logs[row] += first_logs[row]
        wrong[row] *= first_weights[row]
    tops[block], wrong_weights[block] = largest(logs, False), total(wrong)


@Task
def _exponentiate(block: int, worker: int, top: float, all_logs: Array, sums: Array) -> None:
    logs = all_logs[block * BLOCK : block * BLOCK + BLOCK]
    for row in range(len(logs)):
        logs[row] = exp(logs[row] - top)
    sums[block] = total(logs)
