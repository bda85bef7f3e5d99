"""Leaf values that are order statistics of the errors y - f: quantiles, and Huber's estimate.

They come from repeated integer sums over the rows, so they are exact, shared among threads, and
independent of the rows' order.
"""

import operator
from collections.abc import Sequence

import numpy as np

from stagewise.backends.formulas import SIGN
from stagewise.backends.interface import DIGIT_BITS, DigitSearch, Rows
from stagewise.runtime.arrays import Array
from stagewise.runtime.jobs import Step, in_turn
from stagewise.runtime.tasks import Task
from stagewise.tree.grower import Grower

_MOST_HUBER_STEPS = 80


class LeafErrors:
    """The errors of the rows in each leaf of the grower's tree, whichever that is at the time."""

    def __init__(self, rows: Rows, grower: Grower) -> None:
        self._rows, self._tree, self._leaves = rows, grower.tree, grower.leaves
        self._scale = 2.0 ** (61 - np.frexp(rows.data.total_weight)[1])  # quanta per unit of weight
        self._counts = np.zeros((rows.team.size, 0, 2**DIGIT_BITS), np.int64)

    def bind_quantiles(self, shares: Sequence[float]) -> Step:
        """Give each leaf a quantile for each score."""

        def set_values() -> None:
            for score, share in enumerate(shares):
                quantiles = self._quantiles(score, share)
                self._tree.values[: len(quantiles), score] = quantiles

        return set_values

    def bind_huber_centres(self, delta: float) -> Step:
        def set_values() -> None:
            centres = self._huber_centres(delta)
            self._tree.values[: len(centres), 0] = centres

        return set_values

    def _quantiles(self, score: int, share: float) -> Array:
        """Each leaf's least error with that share of the weight at or below it, digit by digit."""
        n_leaves, team, network = (
            self._tree.n_leaves.item(),
            self._rows.team,
            self._rows.data.network,
        )
        if n_leaves > self._counts.shape[1]:
            self._counts = np.zeros((team.size, 2 * n_leaves, 2**DIGIT_BITS), np.int64)
        shift, keys = np.zeros(1, np.int64), np.zeros(n_leaves, np.uint64)
        search, counts = (
            DigitSearch(shift, keys, self._counts, self._scale),
            self._counts[:, :n_leaves],
        )
        count = self._rows.bind_digit_counts(self._leaves, score, search)
        pick = team.bind(_pick_digits, 1, search, share, np.zeros(n_leaves, np.int64))

        def pick_from(totals: Array) -> Array:
            counts[0] = totals
            pick()
            return keys

        def pick_together() -> None:
            own, counts[:] = counts.sum(axis=0), 0
            keys[:] = network.allreduce(own, operator.add, pick_from)

        find_digit = in_turn(count, pick if network.is_local else pick_together)
        for low_bits in range(64 - DIGIT_BITS, -1, -DIGIT_BITS):
            shift[0] = low_bits
            find_digit()
        return np.where(keys & SIGN, keys ^ SIGN, ~keys).view(np.float64)

    def _huber_centres(self, delta: float) -> Array:
        """Solve Σ w·clip(error - c, ±δ) = 0: by Newton's method, or by bisection where it strays.

        The sum is piecewise linear, and its root lies within δ of the median.
        """
        centres = self._quantiles(0, 0.5)
        low, high = centres - delta, centres + delta
        for _ in range(_MOST_HUBER_STEPS):
            pulls, inliers = self._rows.sum_pulls(self._leaves, centres, delta, self._scale).T
            steps = delta * pulls / np.maximum(inliers, 1)
            moving = np.abs(steps) > 1e-12 * (delta + np.abs(centres))
            if not moving.any():
                break
            low, high = np.where(pulls > 0, centres, low), np.where(pulls < 0, centres, high)
            inside = (low < centres + steps) & (centres + steps < high)
            centres = np.where(moving, np.where(inside, centres + steps, (low + high) / 2), centres)
        return centres


@Task
def _pick_digits(_: int, worker: int, search: DigitSearch, share: float, ranks: Array) -> None:
    """Add to each prefix the digit that holds the leaf's rank, and clear the counts."""
    for leaf in range(len(search.prefixes)):
        counts, total = search.counts[0, leaf], 0
        for thread in range(1, len(search.counts)):
            others = search.counts[thread, leaf]
            for digit in range(len(counts)):
                counts[digit], others[digit] = counts[digit] + others[digit], 0
        if search.shift[0] == 64 - DIGIT_BITS:
            for digit in range(len(counts)):
                total += counts[digit]
            ranks[leaf] = max(np.int64(share * total * (1 - 1e-14)), 1)
        digit = 0
        while counts[digit] < ranks[leaf] and digit < len(counts) - 1:  # an empty leaf gets NaN
            ranks[leaf] -= counts[digit]
            digit += 1
        search.prefixes[leaf] |= np.uint64(digit) << np.uint64(search.shift[0])
        for digit in range(len(counts)):
            counts[digit] = 0
