"""What each row contributes to a tree, and the same in fixed point.

A row's statistics are whole multiples of a quantum, so that their sums are exact in any order.
They lie in lanes: the Hessian, then a count if `min_samples_leaf` needs one, then the residuals.
Narrow lanes are int32 and can be summed over `BLOCK_ROWS` rows; wide lanes are float64 holding
whole numbers, and can be summed over the table.
"""

import math
from typing import NamedTuple

import numpy as np

from stagewise.runtime.arrays import Array, aligned_zeros, record_type, round_up
from stagewise.runtime.jit import helper
from stagewise.runtime.scalars import nearest_integer
from stagewise.runtime.tasks import Task
from stagewise.runtime.vectors import Width, add_to, load

BLOCK_ROWS = 4095
NARROW_BITS = 19  # BLOCK_ROWS · 2¹⁹ < 2³¹
NO_LABELS = np.empty(0, np.uint16)
NO_WEIGHTS = np.empty(0)
_ROWS_PER_PASS = 256

SCALES = record_type(hessian=np.float64, count=np.float64, residual=np.float64)


class Statistics(NamedTuple):
    """One tree's view of the rows. Arrays have a row per score and carry the sample weights."""

    residuals: Array  # negative gradients
    hessians: Array
    split_hessians: Array  # their mean is the H that scores splits
    largest_residual: float
    largest_hessian: float
    largest_split_hessian: float


class Contributions(NamedTuple):
    """What stays the same about the statistics from tree to tree."""

    n_residuals: int
    counts: Array  # how many rows each row stands for; empty for one each
    hessians_are_counts: bool = False
    # With labels, a row's one residual is its weight, which goes to its class's lane. Two
    # classes share one lane, with opposite signs.
    labels: Array = NO_LABELS

    @property
    def one_hot(self) -> bool:
        return len(self.labels) > 0 and self.n_residuals > 1


class Quantised(NamedTuple):
    """Each row's lanes, as vectors of `width`. Vector `i` adds to plane `i` of a histogram."""

    values: Array
    class_planes: Array  # if not empty: the plane that each row's second and last vector adds to
    width: Width


def scale_for(largest: float, bits: int) -> float:
    """The power of two that takes `largest` to just under 2^bits."""
    return math.ldexp(1.0, min(bits - math.frexp(largest)[1], 1000))


def allocate(n_rows: int, first_residual: int, rows: Contributions, dtype: type) -> Quantised:
    n_lanes = first_residual + rows.n_residuals
    if rows.one_hot:
        planes = ((rows.labels + first_residual) // 4).astype(np.uint32)
        return Quantised(aligned_zeros((n_rows, 8), dtype), planes, (0,) * 4)
    width = 2 if n_lanes == 2 else 4 if n_lanes <= 4 else 8
    values = aligned_zeros((n_rows, round_up(n_lanes, width)), dtype)
    return Quantised(values, np.empty(0, np.uint32), (0,) * width)


@helper
def plane_of(statistics: Quantised, vector: int, row: int) -> int:
    return (
        np.int64(statistics.class_planes[row])
        if len(statistics.class_planes) and vector
        else vector
    )


@helper
def to_quanta(value: float, scale: float) -> int:
    """A positive weight is worth at least one quantum, so a sum of zero means no rows."""
    return max(nearest_integer(value * scale), 1)


@Task
def quantise(
    shard: int,
    worker: int,
    shard_starts: Array,
    residuals: Array,
    hessians: Array,
    counts: Array,
    labels: Array,
    first_residual: int,
    scales: Array,
    into: Quantised,
) -> None:
    hessian_scale, residual_scale = scales[0].hessian / len(hessians), scales[0].residual
    for start in range(shard_starts[shard], shard_starts[shard + 1], _ROWS_PER_PASS):
        out = into.values[start : min(start + _ROWS_PER_PASS, shard_starts[shard + 1])]
        for row in range(len(out)):
            hessian = hessians[0, np.uint64(start + row)]
            for k in range(1, len(hessians)):
                hessian += hessians[k, np.uint64(start + row)]
            out[row, 0] = to_quanta(hessian, hessian_scale)
        if first_residual == 2:
            for row in range(len(out)):
                out[row, 1] = to_quanta(counts[start + row] if len(counts) else 1, scales[0].count)
        if len(into.class_planes):
            for row, label in enumerate(labels[start : start + len(out)]):
                out[row, 4 + (first_residual + label) % 4] = out[row, 0]
        elif len(labels):
            for row, label in enumerate(labels[start : start + len(out)]):
                out[row, first_residual] = out[row, 0] * (2 * np.int64(label) - 1)
        else:
            for k in range(len(residuals)):
                own, lane = residuals[k, start:], np.uint64(first_residual + k)
                for row in range(len(out)):
                    out[row, lane] = nearest_integer(own[row] * residual_scale)


@helper
def add_totals(statistics: Quantised, rows: Array, totals: Array) -> None:
    width, n_values = len(statistics.width), statistics.values.shape[1]
    for vector in range(n_values // width):
        for row in rows:
            lanes = load(statistics.values, row * n_values + vector * width, statistics.width)
            add_to(totals, plane_of(statistics, vector, row) * width, lanes)
