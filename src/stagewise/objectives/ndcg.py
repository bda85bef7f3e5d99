"""Queries, and the figures by which their order is judged."""

from collections.abc import Iterable

import numpy as np

from stagewise.runtime.arrays import Array
from stagewise.runtime.elementary import array_exp, array_log, scalar_log


def cumulative_discounts(n_ranks: int) -> Array:
    """(n_ranks + 1): the sum of 1 / log₂(rank + 2) over the ranks before each, from 0."""
    return np.r_[0.0, np.cumsum(scalar_log(2.0) / array_log(np.arange(n_ranks) + 2.0))]


class Queries:
    """The rows of `Relevances`, query by query, and the most relevant first within each.

    A query counts by the mean weight of its rows. One without a relevant row does not count.
    """

    def __init__(self, relevances: Array, weights: Array | None) -> None:
        grades, queries = relevances.T
        self.rows = np.lexsort((-grades, queries))
        self.starts = np.flatnonzero(np.diff(queries[self.rows], prepend=-1, append=-1))
        self.sizes = np.diff(self.starts)
        distinct, grade_of_row = np.unique(grades, return_inverse=True)
        self.gains = (array_exp(distinct * scalar_log(2.0)) - 1)[grade_of_row[self.rows]]
        self._query_of = np.repeat(np.arange(len(self.sizes)), self.sizes)
        self._ranks = np.arange(len(self.rows)) - self.starts[self._query_of]
        own = (
            np.ones(len(self.sizes))
            if weights is None
            else self._sums(weights[self.rows]) / self.sizes
        )
        own[self.gains[self.starts[:-1]] == 0] = 0
        self.shares = own / (own.sum() or 1)  # (query), which sum to 1

    def best_dcg(self, cutoff: int) -> Array:
        """(query)."""
        return self._dcg(self.gains, cutoff)

    def ndcgs(self, scores: Array, cutoffs: Iterable[int]) -> Array:
        """(cutoffs, queries), with NaN for one that does not count. Ties share their gains."""
        gains, ties = self._ranked(scores)
        shared, counts = (np.bincount(ties, gains) / np.bincount(ties))[ties], self.shares > 0
        return np.array(
            [self._dcg(shared, k) / np.where(counts, self.best_dcg(k), np.nan) for k in cutoffs]
        )

    def random_ndcgs(self, cutoffs: Iterable[int]) -> Array:
        """The same for the mean of all orders."""
        return self.ndcgs(np.zeros(len(self.rows)), cutoffs)

    def ndcg(self, scores: Array, cutoff: int) -> float:
        """The mean over the queries."""
        return float(self.shares @ np.nan_to_num(self.ndcgs(scores, [cutoff])[0]))

    def reciprocal_rank(self, scores: Array) -> float:
        """The mean of 1 over the rank of the first relevant row, with ties in random order."""
        gains, ties = self._ranked(scores)
        sizes, relevant = np.bincount(ties), np.bincount(ties, gains > 0)
        within = np.arange(len(ties)) - (np.cumsum(sizes) - sizes)[ties]
        hits = np.minimum(relevant[ties] / (sizes[ties] - within), 1)  # if all before it missed
        log_misses = np.log(np.maximum(1 - hits, 1e-18))
        before = np.cumsum(log_misses) - log_misses
        unfound = np.exp(before - before[self.starts[self._query_of]])
        return float(self.shares @ self._sums(unfound * hits / (self._ranks + 1)))

    def displacements(self, scores: Array) -> Array:
        """(rows), in the table's order: how much each changes the DCG of the rank that it took."""
        order = np.lexsort((-scores[self.rows], self._query_of))
        found, discounts = np.empty(len(order)), 1 / np.log2(self._ranks + 2)
        found[self.rows[order]] = np.abs(self.gains[order] - self.gains) * discounts
        return found

    def _ranked(self, scores: Array) -> tuple[Array, Array]:
        """The gains by falling score within each query, and the number of each one's tie."""
        own = scores[self.rows]
        order = np.lexsort((-own, self._query_of))
        is_first = (self._ranks == 0) | (np.diff(own[order], prepend=0) != 0)
        return self.gains[order], np.cumsum(is_first) - 1

    def _dcg(self, gains: Array, cutoff: int) -> Array:
        cutoff = min(cutoff, int(self.sizes.max()))
        discounts = np.r_[np.diff(cumulative_discounts(cutoff)), 0.0]
        return self._sums(gains * discounts[np.minimum(self._ranks, cutoff)])

    def _sums(self, values: Array) -> Array:
        return np.bincount(self._query_of, values)
