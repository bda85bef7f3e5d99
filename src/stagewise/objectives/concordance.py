"""Harrell's C, in n log n."""

import math

import numpy as np

from stagewise.runtime.arrays import Array
from stagewise.runtime.jit import helper, kernel


def concordance(lifetimes: Array, risks: Array, weights: Array | None) -> float:
    """Of the pairs in which one row is known to fail first, the share where its risk is higher.

    Tied risks count a half. A row that is censored at the time of an event outlasts it. A pair
    weighs the product of its rows' weights. Without any pair, it is NaN.
    """
    times, events = lifetimes.T
    order = np.lexsort((events, -times))
    distinct, ranks = np.unique(risks[order], return_inverse=True)
    weights = np.ones(len(order)) if weights is None else weights[order]
    tree = np.zeros(len(distinct) + 1)
    agreed, pairs = _count_pairs(times[order], events[order], ranks, weights, tree)
    return agreed / pairs if pairs else math.nan


@kernel
def _count_pairs(
    times: Array, events: Array, ranks: Array, weights: Array, tree: Array
) -> tuple[float, float]:
    """Rows come latest first, and the censored first among equal times.

    `tree` is a Fenwick tree of the weight, by rank, of the rows that outlast the one at hand.
    """
    agreed = pairs = outlasting = 0.0
    n_added = 0
    for row in range(len(times)):
        if not events[row]:
            continue
        while times[n_added] > times[row] or not events[n_added]:
            at = ranks[n_added] + 1
            while at < len(tree):
                tree[at] += weights[n_added]
                at += at & -at
            outlasting += weights[n_added]
            n_added += 1
        agreed += weights[row] * (_below(tree, ranks[row]) + _below(tree, ranks[row] + 1)) / 2
        pairs += weights[row] * outlasting
    return agreed, pairs


@helper
def _below(tree: Array, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total += tree[rank]
        rank -= rank & -rank
    return total
