"""Add up a forest's leaves: for a few rows of values, or for a block of binned rows.

Both add the trees in order, so a row's result does not depend on its company.
"""

from typing import Any, NamedTuple

import numpy as np

from stagewise.data.bins import ROW_BLOCK
from stagewise.model.sieve import MOST_SIFTED_SPLITS, Sieve, answer, sift
from stagewise.model.softmax import write_softmax
from stagewise.model.walk import walk
from stagewise.runtime.arrays import CACHE_LINE, Array
from stagewise.runtime.bit_sets import contains
from stagewise.runtime.jit import helper, kernel
from stagewise.runtime.tasks import Task
from stagewise.runtime.vectors import add_to, gather, load, prefetch, splat
from stagewise.runtime.views import stack_words

_TREES_AT_ONCE = 16
_PREFETCHED_VALUES = 4096  # of a tree's leaves, which are then near by the time its rows are routed
SCORE_LANES = 4  # leaves of several values are padded with zeros to a multiple of this


class Addends(NamedTuple):
    """What a forest adds up: floats; or bytes, which are summed as int32 in units of `quantum`."""

    starts: Array  # (trees + 1,), as in the forest
    values: Array  # (leaves, 1) or (leaves, padded scores)
    factors: Array  # (trees,), in the type of the sums: what each tree's values are multiplied by
    baseline: Array  # (scores,), padded as the values are, and in the type of the sums
    quantum: float


class Layout(NamedTuple):
    """The distinct questions that a forest's splits ask, and every tree's gates or steps."""

    questions: Array  # (questions,) of ROUTE
    gates: Array  # (splits,) of GATE
    steps: Array  # (splits + leaves,) of STEP; tree `t` has those from `2 * starts[t] + t`
    level_sets: Array  # (splits by levels, SET_BYTES)


class Scratch(NamedTuple):
    """Each thread's room for one block of rows."""

    sieve: Sieve
    leaves: Array  # (threads, block): each row's leaf in one tree
    sums: Array  # (threads, scores, block) for leaves of one value, else (threads, 0, block)
    totals: Array  # (threads, block, padded scores), in the type of the sums
    scores: Array  # the same as floats; they may be one array


@helper
def _start_from(baseline: Array, scores: Array) -> None:
    """`scores[:] = baseline`."""
    for row in range(len(scores)):
        for k in range(len(baseline)):
            scores[row, k] = baseline[k]


@helper
def _add_vectors(values: Array, factor: float, leaves: Array, totals: Array) -> None:
    """`totals += factor * values[leaves]`, eight columns at a time and then the last four."""
    width, eight, four = values.shape[1], splat(factor, 8), splat(factor, SCORE_LANES)
    for k in range(0, width - 7, 8):
        for row in range(len(leaves)):
            add_to(totals, row * width + k, eight * load(values, leaves[row] * width + k, 8))
    if width % 8:
        k = width - SCORE_LANES
        for row in range(len(leaves)):
            own = load(values, leaves[row] * width + k, SCORE_LANES)
            add_to(totals, row * width + k, four * own)


@helper
def _finish(scores: Array, softmax_scale: float, result: Array) -> None:
    """Write the scores without their padding or, given a scale, their softmax."""
    if softmax_scale:
        write_softmax(scores, softmax_scale, result)
    else:
        for row in range(len(result)):
            for k in range(result.shape[1]):
                result[row, k] = scores[row, k]


@kernel
def score_rows(
    rows: Array,
    splits: Array,
    routes: Array,
    level_sets: Array,
    starts: Array,
    values: Array,
    factors: Array,
    baseline: Array,
    quantum: float,
    softmax_scale: float,
    scores: Array,
    result: Array,
) -> None:
    """Walk `rows`, which is (rows, features), down every tree, and write the `result`.

    The arrays of `Addends` come one by one, since a tuple would slow a call for one row.
    `scores` is scratch of (rows, padded scores).
    """
    _start_from(baseline, scores)
    width, n_trees, cursors = values.shape[1], len(starts) - 1, stack_words(_TREES_AT_ONCE)
    for row in range(len(rows)):
        cells, out, column = rows[row], scores[row], 0
        for first in range(0, n_trees, _TREES_AT_ONCE):
            own_starts, count = starts[first:], min(_TREES_AT_ONCE, n_trees - first)
            _descend(cells, splits, routes, level_sets, own_starts, count, cursors)
            for tree in range(count):
                leaf = own_starts[tree] + first + tree + ~np.int32(cursors[tree])
                for k in range(width):
                    out[column + k] += factors[first + tree] * values[leaf, k]
                column = column + width if column + width < len(out) else 0
        for k in range(len(out)):
            out[k] *= quantum
    _finish(scores, softmax_scale, result)


@helper
def _descend(
    cells: Array,
    splits: Array,
    routes: Array,
    level_sets: Array,
    starts: Array,
    count: int,
    cursors: Array,
) -> None:
    """Walk one row down several trees side by side, so that their loads overlap, to ~leaf."""
    finished: Any = -1  # the AND of the cursors, which is negative once they all are
    for tree in range(count):
        cursors[tree] = 0 if starts[tree + 1] > starts[tree] else ~0
        finished &= np.int32(cursors[tree])
    while finished >= 0:
        finished = -1
        for tree in range(count):
            cursor = np.int32(cursors[tree])
            if cursor >= 0:
                at = np.uint64(starts[tree] + cursor)
                split, value = splits[at], cells[splits[at].feature]
                right = (value > split.threshold) | ((value != value) & ~split.missing_left)
                if split.by_levels and value == value:
                    right = not contains(level_sets[routes[at].level_set], int(value) + 1)
                cursors[tree] = cursor = routes[at].children[np.uint8(right)]
                finished &= cursor


@Task
def score_block(
    block: int,
    worker: int,
    columns: Array,
    layout: Layout,
    addends: Addends,
    softmax_scale: float,
    scratch: Scratch,
    result: Array,
) -> None:
    """Write one block of rows of `result`, from `columns` of bins."""
    starts, values, baseline = addends.starts, addends.values, addends.baseline
    leaves, sums, scores = scratch.leaves[worker], scratch.sums[worker], scratch.scores[worker]
    totals = scratch.totals[worker]
    start, sieve, one_value = block * ROW_BLOCK, scratch.sieve, values.shape[1] == 1
    answer(columns, start, layout.questions, layout.level_sets, sieve.answers[worker])
    if one_value:
        for k in range(len(sums)):
            for row in range(ROW_BLOCK):
                sums[k, row] = baseline[k]
    else:
        _start_from(baseline, totals)
    for tree in range(len(starts) - 1):
        first, stop = starts[tree], starts[tree + 1]
        own = values[first + tree : stop + tree + 1]
        for at in range(0, min(own.size, _PREFETCHED_VALUES), CACHE_LINE // own.itemsize):
            prefetch(own, at)
        if stop - first > MOST_SIFTED_SPLITS:
            walk(columns, start, layout.steps[2 * first + tree :], layout.level_sets, leaves)
        else:
            sift(layout.gates[first:stop], sieve, worker, leaves)
        if one_value:
            out = sums[tree % len(sums)]
            for row in range(0, ROW_BLOCK, 8):
                add_to(out, row, gather(own, leaves, row))
        else:
            _add_vectors(own, addends.factors[tree], leaves, totals)
    if one_value:
        for k in range(len(sums)):
            for row in range(ROW_BLOCK):
                scores[row, k] = sums[k, row]
    else:
        for row in range(ROW_BLOCK):
            for k in range(len(baseline)):
                scores[row, k] = addends.quantum * totals[row, k]
    _finish(scores, softmax_scale, result[start:][:ROW_BLOCK])
