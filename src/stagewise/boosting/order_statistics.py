"""Leaf values that are order statistics of the errors y - f: quantiles, and Huber's estimate.

They come from repeated integer sums over the rows, so they are exact, shared among threads, and
independent of the rows' order.
"""

import operator
from typing import NamedTuple

import numpy as np

from stagewise.boosting.rows import Rows
from stagewise.runtime.arrays import Array
from stagewise.runtime.jit import helper
from stagewise.runtime.scalars import nearest_integer
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import in_turn
from stagewise.tree.statistics import to_quanta

_ROWS_PER_TASK = 4096
_DIGIT_BITS = 8
_SIGN = np.uint64(2**63)
_MOST_HUBER_STEPS = 80


class _Errors(NamedTuple):
    leaves: Array
    target: Array
    scores: Array
    weights: Array
    scale: float  # quanta per unit of weight


class LeafErrors:
    def __init__(self, rows: Rows, leaves: Array) -> None:
        self._team, self._n_tasks = rows.team, -(-rows.data.n_rows // _ROWS_PER_TASK)
        self._network = rows.network
        scale = 2.0 ** (61 - np.frexp(rows.data.total_weight)[1])
        own = leaves[: rows.data.n_rows]
        self._by_score = [
            _Errors(own, rows.target, each, rows.weights, scale) for each in rows.padded_scores
        ]
        self._histograms = np.zeros((rows.team.size, 0, 2**_DIGIT_BITS), np.int64)

    def quantiles(self, n_leaves: int, score: int, quantile: float) -> Array:
        """Each leaf's least error with that share of the weight at or below it, digit by digit."""
        if n_leaves > self._histograms.shape[1]:
            self._histograms = np.zeros((self._team.size, 2 * n_leaves, 2**_DIGIT_BITS), np.int64)
        prefixes, ranks = np.zeros(n_leaves, np.uint64), np.zeros(n_leaves, np.int64)
        shift, histograms = np.zeros(1, np.int64), self._histograms[:, :n_leaves]
        bind, search = self._team.bind, (shift, prefixes, self._histograms)
        count = bind(_count_digits, self._n_tasks, self._by_score[score], *search)
        pick = bind(_pick_digits, 1, quantile, ranks, *search)

        def pick_from(totals: Array) -> Array:
            histograms[0] = totals
            pick()
            return prefixes

        def pick_together() -> None:
            own, histograms[:] = histograms.sum(axis=0), 0
            prefixes[:] = self._network.allreduce(own, operator.add, pick_from)

        one_digit = in_turn(count, pick if self._network.is_local else pick_together)
        for shift[0] in range(64 - _DIGIT_BITS, -1, -_DIGIT_BITS):
            one_digit()
        return np.where(prefixes & _SIGN, prefixes ^ _SIGN, ~prefixes).view(np.float64)

    def huber_centres(self, n_leaves: int, delta: float) -> Array:
        """Solve Σ w·clip(error - c, ±δ) = 0: by Newton's method, or by bisection where it strays.

        The sum is piecewise linear, and its root lies within δ of the median.
        """
        centres = self.quantiles(n_leaves, 0, 0.5)
        low, high = centres - delta, centres + delta
        for _ in range(_MOST_HUBER_STEPS):
            shares = np.zeros((self._team.size, n_leaves + 8, 2), np.int64)
            self._team.run(_sum_pulls, self._n_tasks, self._by_score[0], centres, delta, shares)
            pulls, inliers = self._network.allreduce_sum(shares.sum(axis=0)[:n_leaves]).T
            steps = delta * pulls / np.maximum(inliers, 1)
            moving = np.abs(steps) > 1e-12 * (delta + np.abs(centres))
            if not moving.any():
                break
            low, high = np.where(pulls > 0, centres, low), np.where(pulls < 0, centres, high)
            inside = (low < centres + steps) & (centres + steps < high)
            centres = np.where(moving, np.where(inside, centres + steps, (low + high) / 2), centres)
        return centres


@helper
def _weight(errors: _Errors, row: int) -> float:
    return errors.weights[row] if len(errors.weights) else 1.0


@Task
def _count_digits(
    index: int, worker: int, errors: _Errors, shift: Array, prefixes: Array, histograms: Array
) -> None:
    own, low_bits = histograms[worker], np.uint64(shift[0])
    for row in range(
        np.uint64(index * _ROWS_PER_TASK),
        np.uint64(min((index + 1) * _ROWS_PER_TASK, len(errors.leaves))),
    ):
        bits = np.float64(errors.target[row] - errors.scores[row]).view(np.int64)
        key = np.uint64(bits) ^ (np.uint64(bits >> 63) | _SIGN)  # ordered as the floats are
        digit = (key ^ prefixes[errors.leaves[row]]) >> low_bits
        if digit < np.uint64(2**_DIGIT_BITS):
            own[errors.leaves[row], digit] += to_quanta(_weight(errors, row), errors.scale)


@Task
def _pick_digits(
    _: int,
    worker: int,
    quantile: float,
    ranks: Array,
    shift: Array,
    prefixes: Array,
    histograms: Array,
) -> None:
    for leaf in range(len(prefixes)):
        counts, total = histograms[0, leaf], 0
        for thread in range(1, len(histograms)):
            others = histograms[thread, leaf]
            for digit in range(len(counts)):
                counts[digit], others[digit] = counts[digit] + others[digit], 0
        if shift[0] == 64 - _DIGIT_BITS:
            for digit in range(len(counts)):
                total += counts[digit]
            ranks[leaf] = max(np.int64(quantile * total * (1 - 1e-14)), 1)
        digit = 0
        while counts[digit] < ranks[leaf]:
            ranks[leaf] -= counts[digit]
            digit += 1
        prefixes[leaf] |= np.uint64(digit) << np.uint64(shift[0])
        for digit in range(len(counts)):
            counts[digit] = 0


@Task
def _sum_pulls(
    index: int, worker: int, errors: _Errors, centres: Array, delta: float, shares: Array
) -> None:
    for row in range(
        np.uint64(index * _ROWS_PER_TASK),
        np.uint64(min((index + 1) * _ROWS_PER_TASK, len(errors.leaves))),
    ):
        leaf, weight = errors.leaves[row], _weight(errors, row) * errors.scale
        pull = (errors.target[row] - errors.scores[row] - centres[leaf]) * (1 / delta)
        shares[worker, leaf, 0] += nearest_integer(min(max(pull, -1.0), 1.0) * weight)
        shares[worker, leaf, 1] += nearest_integer(weight) * (abs(pull) <= 1)
