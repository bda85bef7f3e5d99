"""Each row's gradients and Hessian, and the same in whole quanta, laid out as vectors of lanes."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numba import types

from stagewise.runtime.arrays import Array, aligned_zeros, round_up
from stagewise.runtime.jit import choose, helper
from stagewise.runtime.reductions import larger
from stagewise.runtime.tasks import Task
from stagewise.runtime.vectors import Width, add_to, load, rounded, scatter, splat
from stagewise.tree.nodes import GrowingTree
from stagewise.tree.precision import BLOCK_ROWS
from stagewise.tree.spec import COUNT, HESSIAN, TreeSpec

NO_LABELS = np.empty(0, np.uint16)
ROW_MULTIPLE = 16  # shards start at multiples of it, and so on cache lines of their own
_ROWS_PER_PASS, _ROWS_AT_ONCE = 256, 8
_CLASS_WIDTH = 4  # lanes in a vector, in AdaBoost with more than two classes


class Statistics(NamedTuple):
    """What each row adds to a tree, which changes in place between trees.

    In AdaBoost the first three are one array, with the rows' weights.
    """

    gradients: Array  # (score, padded rows)
    hessians: Array  # (score, padded rows)
    split_hessians: Array  # (score or 1, padded rows): their mean is the H that scores splits
    counts: Array  # (row): what it adds to its leaf's cover; empty for one each
    labels: Array  # (padded rows): its class in AdaBoost; otherwise empty

    def of_scores(self, scores: slice) -> Self:
        one_for_all = len(self.split_hessians) < len(self.gradients)
        return self._replace(
            gradients=self.gradients[scores],
            hessians=self.hessians[scores],
            split_hessians=self.split_hessians if one_for_all else self.split_hessians[scores],
        )


class Quantised(NamedTuple):
    """A row's lanes, cut into vectors. Each vector adds to one plane of a scratch histogram.

    Vector `i` adds to plane `i`, except in AdaBoost with more than two classes. There a row has one
    vector, with its weight in its class's lane alone, and a second for its count if one is needed.
    """

    values: Array  # (vector, padded rows, width): int32 in narrow lanes, and float64 in wide ones
    width: Width  # a tuple of that many zeros, so that compiled code knows it as a constant
    # (row): the plane of that one vector. Otherwise an empty tuple, which compiles the case away.
    class_planes: Array | tuple[()]


def allocate_quantised(spec: TreeSpec, labels: Array, narrow: bool) -> Quantised:
    n_rows = round_up(spec.global_rows.n_local, ROW_MULTIPLE)
    dtype = np.int32 if narrow else np.float64
    if spec.class_weights and spec.width > 1:
        values = aligned_zeros((spec.first_gradient, n_rows, _CLASS_WIDTH), dtype)
        planes = (labels + spec.first_gradient) // _CLASS_WIDTH
        return Quantised(values, (0,) * _CLASS_WIDTH, planes)
    width = 2 if spec.n_lanes == 2 else 4 if spec.n_lanes <= 4 else 8
    values = aligned_zeros((-(-spec.n_lanes // width), n_rows, width), dtype)
    return Quantised(values, (0,) * width, ())


@choose
def plane_of(class_planes: Any, vector: Any, row: Any) -> Callable[..., int]:
    """The plane that a row's vector adds to. Beside a class's vector, the count's adds to 0."""
    if isinstance(class_planes, types.Array):
        return lambda class_planes, vector, row: int(class_planes[row]) if vector == 0 else 0
    return lambda class_planes, vector, row: vector


@Task
def quantise(
    shard: int, worker: int, starts: Array, given: Statistics, tree: GrowingTree, into: Quantised
) -> None:
    """Round the rows from `starts[shard]` up to the next. A Hessian is at least one quantum."""
    rules, scales = tree.rules, tree.scales
    gradients, hessians = given.gradients, given.split_hessians
    labels, width = given.labels, len(into.width)
    first, hessian_scale = rules.first_gradient, scales.hessian / len(hessians)
    for start in range(starts[shard], starts[shard + 1], _ROWS_PER_PASS):
        n_rows = min(_ROWS_PER_PASS, starts[shard + 1] - start)
        head, own_labels = into.values[0, start:], labels[start:]
        for row in range(0, n_rows, _ROWS_AT_ONCE):
            total = load(hessians, start + row, _ROWS_AT_ONCE)
            for k in range(1, len(hessians)):
                total = total + load(hessians, k * hessians.shape[1] + start + row, _ROWS_AT_ONCE)
            quanta = larger(rounded(total * hessian_scale), splat(1.0, _ROWS_AT_ONCE))
            scatter(head, row * width, width, quanta)
        if rules.has_count:
            out = into.values[1 if len(into.class_planes) else 0, start:]
            for row in range(n_rows):
                out[row, COUNT] = 1
        if len(into.class_planes):
            for row in range(n_rows):
                weight, head[row, HESSIAN] = head[row, HESSIAN], 0
                head[row, np.uint64((first + own_labels[row]) & (_CLASS_WIDTH - 1))] = weight
        elif len(labels):
            for row in range(n_rows):
                weight = head[row, HESSIAN]
                head[row, np.uint64(first)] = -weight if own_labels[row] else weight
        else:
            for k in range(len(gradients)):
                vector, lane = divmod(first + k, width)
                out, scale = into.values[vector, start:], scales.gradient
                for row in range(0, n_rows, _ROWS_AT_ONCE):
                    values = load(gradients, k * gradients.shape[1] + start + row, _ROWS_AT_ONCE)
                    scatter(out, row * width + lane, width, rounded(values * scale))


@helper
def add_totals(quantised: Quantised, rows: Array, totals: Array) -> None:
    """Add the lanes of `rows` to `totals`, which is padded to whole vectors."""
    width = len(quantised.width)
    for vector in range(len(quantised.values)):
        values = quantised.values[vector]
        if not vector and len(quantised.class_planes):
            for row in rows:
                lanes = load(values, row * width, quantised.width)
                add_to(totals, plane_of(quantised.class_planes, vector, row) * width, lanes)
            totals[HESSIAN] = totals[1:].sum()
            continue
        for start in range(0, len(rows), BLOCK_ROWS):  # summed in a register, in the lanes' type
            block = rows[start : start + BLOCK_ROWS]
            running = load(values, block[0] * width, quantised.width)
            for position in range(1, len(block)):
                running = running + load(values, block[position] * width, quantised.width)
            add_to(totals, plane_of(quantised.class_planes, vector, 0) * width, running)
