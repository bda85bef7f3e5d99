"""How well a ranker orders each query."""

from collections.abc import Iterable

import numpy as np

from stagewise.objectives.ndcg import Queries
from stagewise.runtime.arrays import Array


class JudgedQueries(Queries):
    """Gives each query's own figures, where `Queries` gives their mean."""

    def ndcgs(self, scores: Array, cutoffs: Iterable[int]) -> Array:
        """(cutoffs, queries), with NaN for a query that does not count."""
        gains, ties = self._ranked(scores)
        shared = (np.bincount(ties, gains) / np.bincount(ties))[ties]
        counts = self.shares > 0
        return np.array(
            [self._dcg(shared, k) / np.where(counts, self.best_dcg(k), np.nan) for k in cutoffs]
        )

    def random_ndcgs(self, cutoffs: Iterable[int]) -> Array:
        """The same for the mean of all orders."""
        return self.ndcgs(np.zeros(len(self.rows)), cutoffs)


def ranks_in_query(queries: Array, scores: Array) -> Array:
    """(rows), from 1 for the highest score of a query. Ties go by the order of the rows."""
    order = np.lexsort((-scores, queries))
    ranks = np.empty(len(order), int)
    ranks[order] = np.arange(len(order)) - np.searchsorted(queries[order], queries[order]) + 1
    return ranks
