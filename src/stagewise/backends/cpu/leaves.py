"""Sum the statistics of each leaf over every training row, in 64-bit fixed point."""

import numpy as np

from stagewise.backends.cpu.quantising import Statistics
from stagewise.runtime.arrays import Array, Record, aligned_zeros
from stagewise.runtime.scalars import nearest_integer
from stagewise.runtime.tasks import Task
from stagewise.tree.grown import LEAF_COUNT, LEAF_GRADIENT, LEAF_HESSIAN
from stagewise.tree.precision import to_quanta
from stagewise.tree.spec import TreeSpec

ROWS_PER_TASK = 2048
LEAVES_BETWEEN_THREADS = 8  # so that no two write to one cache line


def allocate_shares(spec: TreeSpec, n_threads: int) -> Array:
    """`Sums.leaves`, with a share for each thread."""
    n_leaves = spec.most_leaves + LEAVES_BETWEEN_THREADS
    return aligned_zeros((n_threads, spec.n_leaf_sums, n_leaves, 3), np.int64)


@Task
def sum_leaves(
    index: int, worker: int, leaf_of: Array, statistics: Statistics, scales: Record, shares: Array
) -> None:
    """Add a stretch of rows to this thread's share."""
    start, sums = index * ROWS_PER_TASK, shares[worker]
    leaves, counts = leaf_of[start : start + ROWS_PER_TASK], statistics.counts[start:]
    gradient_scale, hessian_scale = scales.leaf_gradient, scales.leaf_hessian
    count_scale, one = scales.leaf_count, to_quanta(1.0, scales.leaf_count)
    if len(statistics.labels):
        weights, labels = statistics.gradients[0, start:], statistics.labels[start:]
        for row in range(len(leaves)):
            own = sums[labels[row], leaves[row]]
            own[LEAF_GRADIENT] += to_quanta(weights[row], gradient_scale)
            own[LEAF_COUNT] += to_quanta(counts[row], count_scale) if len(counts) else one
        return
    for k in range(len(statistics.gradients)):
        gradients, hessians = statistics.gradients[k, start:], statistics.hessians[k, start:]
        flat = sums[k].reshape(-1)
        for row in range(len(leaves)):
            at = np.uint32(3 * leaves[row])
            flat[at + LEAF_GRADIENT] += nearest_integer(gradients[row] * gradient_scale)
            flat[at + LEAF_HESSIAN] += to_quanta(hessians[row], hessian_scale)
            if k == 0:
                flat[at + LEAF_COUNT] += to_quanta(counts[row], count_scale) if len(counts) else one
