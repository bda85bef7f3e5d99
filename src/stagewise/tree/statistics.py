"""What each row contributes to a tree, and the same in fixed point.

A row's statistics are whole multiples of a quantum, so that their sums are exact in any order.
They lie in lanes: the Hessian, then a count if `min_samples_leaf` needs one, then the gradients.
Narrow lanes are int32 and can be summed over `BLOCK_ROWS` rows; wide lanes are float64 holding
whole numbers, and can be summed over the table.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numba import types

from stagewise.runtime.arrays import Array, aligned_zeros, round_up
from stagewise.runtime.jit import choose, helper
from stagewise.runtime.reductions import larger
from stagewise.runtime.scalars import mix, nearest_integer
from stagewise.runtime.tasks import Task
from stagewise.runtime.vectors import Width, add_to, load, rounded, scatter, splat

BLOCK_ROWS = 4095
NARROW_BITS = 19  # BLOCK_ROWS · 2¹⁹ < 2³¹
NO_LABELS = np.empty(0, np.uint16)
NO_WEIGHTS = np.empty(0)
_ROWS_PER_PASS = 256


class Statistics(NamedTuple):
    """Where the grower reads the rows' statistics, which change in place between trees.

    Arrays have a row per score, carry the sample weights, and are padded to whole vectors.
    """

    gradients: Array
    hessians: Array
    split_hessians: Array  # their mean is the H that scores splits
    largest: Array  # (score, 3, any): bounds on the magnitudes in those three arrays
    dispersion: Array  # of one element: Σ gradient² / Σ split Hessian; 0 handicaps no split
    counts: Array  # what each row adds to its leaf's cover; empty for one each
    # With labels, a row's one gradient is its weight, which goes to its class's lane. Two
    # classes share one lane, with opposite signs.
    labels: Array

    @property
    def has_labels(self) -> bool:
        return self.labels is not NO_LABELS

    def of_scores(self, scores: slice) -> Self:
        shared = len(self.split_hessians) < len(self.gradients)
        split_hessians = self.split_hessians if shared else self.split_hessians[scores]
        own = (self.gradients[scores], self.hessians[scores], split_hessians, self.largest[scores])
        return type(self)(*own, self.dispersion, self.counts, self.labels)


class Quantised(NamedTuple):
    """The lanes as vectors: `values[i, row]` adds to plane `i` of a histogram, as a rule."""

    values: Array
    width: Width
    # A row with a one-hot class adds its first vector to the plane given here, and its count, if
    # any, in a second. Its weight goes to its class's lane alone. Other rows have an empty
    # tuple, which compiles the difference away.
    class_planes: Array | tuple[()]


def allocate(
    n_rows: int, first_gradient: int, n_lanes: int, labels: Array, dtype: type
) -> Quantised:
    n_rows = round_up(n_rows, 16)
    if labels is not NO_LABELS and n_lanes > first_gradient + 1:
        values = aligned_zeros((first_gradient, n_rows, 4), dtype)
        return Quantised(values, (0,) * 4, (labels + first_gradient) // 4)
    width = 2 if n_lanes == 2 else 4 if n_lanes <= 4 else 8
    return Quantised(aligned_zeros((-(-n_lanes // width), n_rows, width), dtype), (0,) * width, ())


@helper
def _scale_for(largest: float, bits: int) -> float:
    """The power of two that takes `largest` to just under 2^bits."""
    return math.ldexp(1.0, min(bits - math.frexp(largest)[1], 1000))


@Task
def choose_quanta(
    _: int,
    worker: int,
    largest: Array,
    dispersion: Array,
    narrow: bool,
    state: Array,
    all_terms: Array,
) -> None:
    terms, gradient, hessian, split_hessian = all_terms[0], 0.0, 0.0, 0.0
    for score in range(len(largest)):
        for block in range(largest.shape[2]):
            gradient = max(gradient, largest[score, 0, block])
            hessian = max(hessian, largest[score, 1, block])
            split_hessian = max(split_hessian, largest[score, 2, block])
    bits = NARROW_BITS if narrow else 52 - terms.sum_bits
    terms.gradient_scale = _scale_for(gradient, bits)
    terms.hessian_scale = _scale_for(split_hessian, bits)
    for lane, bound in enumerate((gradient, hessian, terms.largest_count)):
        terms.leaf_scales[lane] = _scale_for(bound, 62 - terms.sum_bits)
    terms.min_hessian = max(terms.unit_min_hessian * terms.hessian_scale, 1.0)
    terms.dispersion = (
        dispersion[0] * terms.gradient_scale / terms.hessian_scale * terms.gradient_scale
    )
    terms.l2 = min(terms.unit_l2 * terms.hessian_scale, 1e100)
    terms.key = mix(terms.seed, state[0].number)


@choose
def plane_of(class_planes: Any, vector: Any, row: Any) -> Callable[..., int]:
    """The plane that a row's vector adds to."""
    if isinstance(class_planes, types.Array):
        return lambda class_planes, vector, row: (1 - vector) * np.int64(class_planes[row])
    return lambda class_planes, vector, row: vector


@helper
def to_quanta(value: float, scale: float) -> int:
    """A positive weight is worth at least one quantum, so a sum of zero means no rows."""
    return max(nearest_integer(value * scale), 1)


@Task
def quantise(
    shard: int,
    worker: int,
    shard_starts: Array,
    statistics: Statistics,
    all_terms: Array,
    into: Quantised,
) -> None:
    gradients, hessians = statistics.gradients, statistics.split_hessians
    labels, terms, width = statistics.labels, all_terms[0], len(into.width)
    first, hessian_scale = terms.first_gradient, terms.hessian_scale / len(hessians)
    for start in range(shard_starts[shard], shard_starts[shard + 1], _ROWS_PER_PASS):
        n_rows = min(_ROWS_PER_PASS, shard_starts[shard + 1] - start)
        head, own_labels = into.values[0, start:], labels[start:]
        for row in range(0, n_rows, 8):
            total = load(hessians, start + row, 8)
            for k in range(1, len(hessians)):
                total = total + load(hessians, k * hessians.shape[1] + start + row, 8)
            scatter(head, row * width, width, larger(rounded(total * hessian_scale), splat(1.0, 8)))
        if first == 2:
            out = into.values[1 if len(into.class_planes) else 0, start:]
            for row in range(n_rows):
                out[row, 1] = 1
        if len(into.class_planes):
            for row in range(n_rows):
                weight, head[row, 0] = head[row, 0], 0
                head[row, np.uint64((first + own_labels[row]) & 3)] = weight
        elif len(labels):
            for row in range(n_rows):
                head[row, np.uint64(first)] = head[row, 0] * (1 - 2 * np.int64(own_labels[row]))
        else:
            for k in range(len(gradients)):
                vector, lane = divmod(first + k, width)
                out, scale = into.values[vector, start:], terms.gradient_scale
                for row in range(0, n_rows, 8):
                    values = load(gradients, k * gradients.shape[1] + start + row, 8)
                    scatter(out, row * width + lane, width, rounded(values * scale))


@helper
def add_totals(statistics: Quantised, rows: Array, totals: Array) -> None:
    width = len(statistics.width)
    for vector in range(len(statistics.values)):
        values = statistics.values[vector]
        if not vector and len(statistics.class_planes):
            for row in rows:
                lanes = load(values, row * width, statistics.width)
                add_to(totals, plane_of(statistics.class_planes, vector, row) * width, lanes)
            totals[0] = totals[1:].sum()
            continue
        for start in range(0, len(rows), BLOCK_ROWS):  # summed in a register, in the lanes' type
            block = rows[start : start + BLOCK_ROWS]
            running = load(values, block[0] * width, statistics.width)
            for position in range(1, len(block)):
                running = running + load(values, block[position] * width, statistics.width)
            add_to(totals, plane_of(statistics.class_planes, vector, 0) * width, running)
