"""Round each row's lanes to whole quanta, and cut them into words that shared memory can add.

Only additions of 32 bits are fast there. So a lane is cut into limbs of 19 bits, the lowest first:
one in narrow lanes, and up to three in wide ones. Only the highest limb has a sign.
"""

from typing import NamedTuple

import numpy as np
from numba import cuda

from stagewise.backends.cuda.blocks import TILE_ROWS, add_total, thread_items, tile_starts
from stagewise.backends.cuda.device import DeviceArray, Kernel
from stagewise.backends.cuda.gradients import weight_of
from stagewise.backends.cuda.porting import THREADS, device_function, int64
from stagewise.runtime.scalars import nearest_integer
from stagewise.tree.precision import NARROW_BITS, bits_of_lanes, to_quanta
from stagewise.tree.sampling import emphasis_of, is_sampled, muted
from stagewise.tree.spec import HESSIAN, TreeSpec

LIMB_BITS = NARROW_BITS
BY_HESSIAN, BY_WEIGHT, BY_CLASS = range(3)  # what the Hessian's lane holds; the last is AdaBoost


class Statistics(NamedTuple):
    """What each row adds to a tree. In AdaBoost the first two are one array of weights."""

    gradients: DeviceArray  # (score, row)
    hessians: DeviceArray  # (score, row)
    weights: DeviceArray  # (row), or one for all
    counts: DeviceArray  # the same: what a row adds to its leaf's cover
    target: DeviceArray  # (row)


def count_limbs(spec: TreeSpec, narrow: bool) -> int:
    return -(-bits_of_lanes(spec.record, narrow) // LIMB_BITS)


def kind_of(spec: TreeSpec) -> int:
    if spec.class_weights:
        return BY_CLASS
    return BY_WEIGHT if spec.rules.splits_by_weight else BY_HESSIAN


@Kernel
def quantise(
    gradients: DeviceArray,
    hessians: DeviceArray,
    weights: DeviceArray,
    target: DeviceArray,
    lanes: tuple[int, int, int, int, int],
    scales: tuple[float, float],
    sample: tuple[int, float, float],
    emphases: DeviceArray,
    words: DeviceArray,
    totals: DeviceArray,
) -> None:
    """Fill `words`, which is (row, lane, limb), and add the sampled rows' lanes to `totals`.

    `emphases` gets each row's, as in `tree.sampling`, or 0 if the row is not sampled.
    """
    (_, _, first_gradient, width, n_limbs), n_rows = lanes, len(target)
    n_lanes, room = first_gradient + width, cuda.shared.array(THREADS, np.int64)
    key, share, by_gradient = sample
    for start in tile_starts(n_rows):
        for row in thread_items(start, min(start + TILE_ROWS, n_rows)):
            size = 0
            for lane in range(first_gradient, n_lanes if by_gradient else 0):
                value = _quanta(gradients, hessians, weights, target, lanes, scales, row, lane)
                size = max(size, abs(value))
            emphasis = emphasis_of(float(size), by_gradient, share)
            emphases[row] = emphasis if is_sampled(key, row, share * emphasis) else 0.0
        for lane in range(n_lanes):
            total = 0
            for row in thread_items(start, min(start + TILE_ROWS, n_rows)):
                value = _quanta(gradients, hessians, weights, target, lanes, scales, row, lane)
                if emphases[row] > 1 and (lane == HESSIAN or lane >= first_gradient):
                    value = muted(float(value), emphases[row], lane == HESSIAN)
                if emphases[row] > 0:
                    total += value
                at = (row * n_lanes + lane) * n_limbs
                for limb in range(n_limbs - 1):
                    words[at + limb], value = value & (2**LIMB_BITS - 1), value >> LIMB_BITS
                words[at + n_limbs - 1] = value
            add_total(totals, lane, total, room)


@device_function
def _quanta(
    gradients: DeviceArray,
    hessians: DeviceArray,
    weights: DeviceArray,
    target: DeviceArray,
    lanes: tuple[int, int, int, int, int],
    scales: tuple[float, float],
    row: int,
    lane: int,
) -> int:
    """One lane of one row, as `tree.spec` defines them."""
    (kind, first_score, first_gradient, width, _), n_rows = lanes, len(target)
    (gradient_scale, hessian_scale), k = scales, lane - first_gradient
    if lane != HESSIAN and k < 0:
        return 1  # the count
    if kind == BY_CLASS:
        weight, label = to_quanta(hessians[row], hessian_scale), int64(target[row])
        if lane == HESSIAN or label == k:
            return weight
        return -weight if width == 1 else 0
    if lane != HESSIAN:
        return nearest_integer(gradients[(first_score + k) * n_rows + row] * gradient_scale)
    if kind == BY_WEIGHT:
        return to_quanta(weight_of(weights, row), hessian_scale)
    total = hessians[first_score * n_rows + row]
    for score in range(first_score + 1, first_score + width):
        total += hessians[score * n_rows + row]
    return to_quanta(total, hessian_scale / width)
