"""Sum the statistics of each leaf over every training row, in 64-bit fixed point."""

import numpy as np

from stagewise.model.routing import set_route
from stagewise.runtime.arrays import Array, aligned_zeros
from stagewise.runtime.jit import helper
from stagewise.runtime.scalars import nearest_integer
from stagewise.runtime.tasks import Task
from stagewise.tree.shape import Shape
from stagewise.tree.statistics import Statistics, to_quanta

ROWS_PER_TASK = 2048


def allocate_shares(n_threads: int, shape: Shape) -> Array:
    """Each thread's sums of gradients, Hessians and counts, by score and leaf. They start at 0."""
    n_leaves, n_sums = shape.gradients.shape
    return aligned_zeros((n_threads, n_sums, n_leaves + 8, 3), np.int64)


@Task
def sum_rows(
    index: int,
    worker: int,
    all_leaves: Array,
    statistics: Statistics,
    all_terms: Array,
    shares: Array,
) -> None:
    start, sums = index * ROWS_PER_TASK, shares[worker]
    leaves, counts = all_leaves[start:][:ROWS_PER_TASK], statistics.counts[start:]
    gradient_scale, hessian_scale, count_scale = all_terms[0].leaf_scales
    one = to_quanta(1.0, count_scale)
    if len(statistics.labels):
        weights, labels = statistics.gradients[0, start:], statistics.labels[start:]
        for row in range(len(leaves)):
            cell = sums[labels[row], leaves[row]]
            cell[0] += to_quanta(weights[row], gradient_scale)
            cell[2] += to_quanta(counts[row], count_scale) if len(counts) else one
        return
    for k in range(len(statistics.gradients)):
        gradients, hessians = statistics.gradients[k, start:], statistics.hessians[k, start:]
        cells = sums[k].reshape(-1)
        for row in range(len(leaves)):
            cell = np.uint32(3 * leaves[row])
            cells[cell] += nearest_integer(gradients[row] * gradient_scale)
            cells[cell + 1] += to_quanta(hessians[row], hessian_scale)
            if k == 0:
                cells[cell + 2] += to_quanta(counts[row], count_scale) if len(counts) else one


@helper
def _take(shares: Array, score: int, leaf: int, lane: int) -> int:
    total = 0
    for thread in range(len(shares)):
        total += shares[thread, score, leaf, lane]
        shares[thread, score, leaf, lane] = 0
    return total


@Task
def settle(_: int, worker: int, all_terms: Array, shares: Array, shape: Shape) -> None:
    """Gather the threads' sums, and send unseen missing values to the heavier side."""
    n_leaves, scales = shape.n_leaves[0], all_terms[0].leaf_scales
    before = shares[0, 0, : n_leaves + 1, 2]  # borrowed for the cover before each leaf
    seen = 0
    for leaf in range(n_leaves):
        cover = 0
        for score in range(shares.shape[1]):
            shape.gradients[leaf, score] = _take(shares, score, leaf, 0) / scales[0]
            shape.hessians[leaf, score] = _take(shares, score, leaf, 1) / scales[1]
            cover += _take(shares, score, leaf, 2)
        shape.covers[leaf], before[leaf], seen = cover / scales[2], seen, seen + cover
    before[n_leaves] = seen
    for index in range(n_leaves - 1):
        split = shape.splits[index]
        if shape.unseen[index]:
            middle = before[split.middle]
            split.missing_left = middle - before[split.first] >= before[split.stop] - middle
            route = shape.routes[index]
            set_route(route, split, index, route.column, route.span + route.lowest)
    for leaf in range(n_leaves + 1):
        before[leaf] = 0
