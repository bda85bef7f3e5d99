"""Where a ranker puts each row."""

import numpy as np

from stagewise.runtime.arrays import Array


def ranks_in_query(queries: Array, scores: Array) -> Array:
    """(rows), from 1 for the highest score of a query. Ties go by the order of the rows."""
    order = np.lexsort((-scores, queries))
    ranks = np.empty(len(order), int)
    ranks[order] = np.arange(len(order)) - np.searchsorted(queries[order], queries[order]) + 1
    return ranks
