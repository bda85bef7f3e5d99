"""Kernels that sum over the rows of each leaf, into `Tallies`, or add its values to them.

`weights` and `counts` have a value for each row, or just one for all.
"""

import numpy as np
from numba import cuda

from stagewise.backends.cuda.blocks import grid_items, own_copy
from stagewise.backends.cuda.device import DeviceArray, Kernel
from stagewise.backends.cuda.gradients import weight_of
from stagewise.backends.cuda.porting import int64
from stagewise.backends.formulas import huber_pull, ordered_key
from stagewise.backends.interface import DIGIT_BITS
from stagewise.runtime.scalars import nearest_integer
from stagewise.tree.grown import LEAF_COUNT, LEAF_GRADIENT, LEAF_HESSIAN
from stagewise.tree.precision import to_quanta


@Kernel
def sum_leaves(
    leaves: DeviceArray,
    gradients: DeviceArray,
    hessians: DeviceArray,
    counts: DeviceArray,
    target: DeviceArray,
    by_class: bool,
    shape: tuple[int, int, int],
    scales: tuple[float, float, float],
    sums: DeviceArray,
    n_copies: int,
) -> None:
    """Into (copy, score or class, leaf, 3), as in `Sums.leaves`."""
    (first_score, n_sums, n_leaves), n_rows = shape, len(target)
    gradient_scale, hessian_scale, count_scale = scales
    own = own_copy(n_copies) * n_sums
    for row in grid_items(n_rows):
        at = 3 * ((own + (int64(target[row]) if by_class else 0)) * n_leaves + leaves[row])
        cuda.atomic.add(sums, at + LEAF_COUNT, to_quanta(weight_of(counts, row), count_scale))
        if by_class:
            cuda.atomic.add(sums, at + LEAF_GRADIENT, to_quanta(gradients[row], gradient_scale))
            continue
        for k in range(n_sums):
            source, to = (first_score + k) * n_rows + row, at + 3 * k * n_leaves
            gradient = nearest_integer(gradients[source] * gradient_scale)
            cuda.atomic.add(sums, to + LEAF_GRADIENT, gradient)
            cuda.atomic.add(sums, to + LEAF_HESSIAN, to_quanta(hessians[source], hessian_scale))


@Kernel
def add_values(
    leaves: DeviceArray,
    values: DeviceArray,
    n_rows: int,
    first_score: int,
    width: int,
    scores: DeviceArray,
) -> None:
    """`values` is (leaf, width), and `scores` (score, row)."""
    for row in grid_items(n_rows):
        for k in range(width):
            scores[(first_score + k) * n_rows + row] += values[int64(leaves[row]) * width + k]


@Kernel
def count_digits(
    leaves: DeviceArray,
    target: DeviceArray,
    weights: DeviceArray,
    scores: DeviceArray,
    score: int,
    prefixes: DeviceArray,
    n_leaves: int,
    shift: int,
    scale: float,
    counts: DeviceArray,
    n_copies: int,
) -> None:
    """Into (copy, leaf, digit), as in `DigitSearch`."""
    own = own_copy(n_copies) * n_leaves
    for row in grid_items(len(target)):
        key = ordered_key(target[row] - scores[score * len(target) + row])
        digit = (key ^ prefixes[leaves[row]]) >> np.uint64(shift)
        if digit < np.uint64(2**DIGIT_BITS):
            at = (own + leaves[row]) * 2**DIGIT_BITS + int64(digit)
            cuda.atomic.add(counts, at, to_quanta(weight_of(weights, row), scale))


@Kernel
def sum_pulls(
    leaves: DeviceArray,
    target: DeviceArray,
    weights: DeviceArray,
    scores: DeviceArray,
    centres: DeviceArray,
    n_leaves: int,
    delta: float,
    scale: float,
    sums: DeviceArray,
    n_copies: int,
) -> None:
    """Into (copy, leaf, 2), as in `Rows.sum_pulls`."""
    own = own_copy(n_copies) * n_leaves
    for row in grid_items(len(target)):
        error = target[row] - scores[row] - centres[leaves[row]]
        pull, inlier = huber_pull(error, delta, weight_of(weights, row) * scale)
        cuda.atomic.add(sums, 2 * (own + leaves[row]), pull)
        cuda.atomic.add(sums, 2 * (own + leaves[row]) + 1, inlier)
