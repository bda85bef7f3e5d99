"""The exponential loss of every row, which is also its weight in the next round of AdaBoost.

Weights are computed from logarithms less their maximum, and the mean loss is kept as a logarithm,
because both underflow within hundreds of rounds.
"""

import numpy as np

from stagewise.boosting.rows import BLOCK, Rows, padded, weights_at
from stagewise.runtime.arrays import Array, aligned_zeros
from stagewise.runtime.elementary import array_log, exp, scalar_exp, scalar_log
from stagewise.runtime.reductions import LANES, first_lanes, larger, largest
from stagewise.runtime.summation import add_terms, allocate_places, take_sum
from stagewise.runtime.tasks import Task
from stagewise.runtime.vectors import load, splat, store, where


class ExponentialLoss:
    weights: Array  # (1, padded rows); the largest is 1
    log_mean: float
    error: float  # the weighted share of rows that the scores get wrong

    def __init__(self, rows: Rows) -> None:
        self._total_weight, bind = rows.data.total_weight, rows.team.bind
        self.weights = aligned_zeros((1, rows.padded_scores.shape[1]), np.float64)
        self._network, self._top, self._tops = rows.network, np.zeros(1), np.zeros(rows.n_blocks)
        self._wrong, self._sums = allocate_places(rows.team.size), allocate_places(rows.team.size)
        logs, scratch = self.weights[0, : rows.data.n_rows], np.zeros((rows.team.size, BLOCK))
        inputs = (rows.target, rows.weights, padded(array_log(rows.weights)), rows.padded_scores)
        outputs = (logs, self._tops, scratch, self._wrong)
        self._take_logs = bind(_take_logs, rows.n_blocks, *inputs, *outputs)
        self._exponentiate = bind(_exponentiate, rows.n_blocks, self._top, logs, self._sums)

    def refresh(self) -> None:
        self._take_logs()
        self._top[0] = top = float(self._network.allreduce_max(self._tops.max(initial=-np.inf)))
        self._exponentiate()
        self.log_mean = top + scalar_log(take_sum(self._sums, self._network) / self._total_weight)
        self.error = take_sum(self._wrong, self._network) / self._total_weight

    @property
    def mean(self) -> float:
        return scalar_exp(self.log_mean)


@Task
def _take_logs(
    block: int,
    worker: int,
    target: Array,
    weights: Array,
    log_weights: Array,
    scores: Array,
    logs: Array,
    tops: Array,
    scratch: Array,
    wrong_weights: Array,
) -> None:
    """The loss is exp(-y f) for two classes, and exp(-f_y / (K - 1)) for more."""
    (n_scores, stride), zero = scores.shape, splat(0.0, LANES)
    top, start, wrong = splat(-np.inf, LANES), block * BLOCK, scratch[worker]
    for row in range(start, min(start + BLOCK, len(target)), LANES):
        labels, best = zero + load(target, row, LANES), load(scores, row, LANES)
        if n_scores == 1:
            own, predicted = where(labels > 0, best, 0.0 - best), where(best > 0, 1.0, zero)
        else:
            own, predicted = best, zero
            for k in range(1, n_scores):
                score = load(scores, k * stride + row, LANES)
                own, predicted = where(labels == k, score, own), where(score > best, k, predicted)
                best = larger(score, best)
            own = own / (n_scores - 1)
        log = (load(log_weights, row, LANES) if len(weights) else zero) - own
        log = where(first_lanes(len(target) - row), log, splat(-np.inf, LANES))
        store(logs, row, log)
        top = larger(log, top)
        weight = weights_at(weights, row, len(target))
        store(wrong, row - start, where(predicted == labels, 0.0, weight))
    tops[block] = largest(top)
    add_terms(wrong[: len(target) - start], wrong_weights[worker])


@Task
def _exponentiate(block: int, worker: int, top: Array, logs: Array, sums: Array) -> None:
    own = logs[block * BLOCK :][:BLOCK]
    for row in range(0, len(own), LANES):
        store(own, row, exp(load(own, row, LANES) - top[0]))
    add_terms(own, sums[worker])
