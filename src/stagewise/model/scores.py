"""Add up a forest's leaves: for a few rows of values, or for a block of binned rows.

Both add the trees in order, so a row's result does not depend on its company.
"""

from typing import Any, NamedTuple

import numpy as np

from stagewise.data.bins import ROW_BLOCK
from stagewise.model.sieve import MOST_SIFTED_SPLITS, Sieve, answer, sift
from stagewise.model.softmax import write_softmax
from stagewise.model.walk import walk
from stagewise.runtime.arrays import Array
from stagewise.runtime.bit_sets import contains
from stagewise.runtime.jit import helper, kernel
from stagewise.runtime.scalars import stack_words
from stagewise.runtime.tasks import Task
from stagewise.runtime.vectors import add_to, gather, load

_TREES_AT_ONCE = 16


class Layout(NamedTuple):
    """The distinct questions that a forest's splits ask, and every tree's gates or steps."""

    questions: Array
    gates: Array
    steps: Array
    level_sets: Array


@helper
def _start_from(baseline: Array, scores: Array) -> None:
    for row in range(len(scores)):
        for k in range(len(baseline)):
            scores[row, k] = baseline[k]


@helper
def _add_vectors(values: Array, leaves: Array, scores: Array) -> None:
    width = values.shape[1]
    for k in range(0, width - 7, 8):
        for row in range(len(leaves)):
            add_to(scores, row * width + k, load(values, leaves[row] * width + k, 8))
    for row in range(len(leaves) if width % 8 else 0):
        add_to(scores, (row + 1) * width - 4, load(values, (leaves[row] + 1) * width - 4, 4))


@helper
def _finish(scores: Array, softmax_scale: float, result: Array) -> None:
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
    baseline: Array,
    softmax_scale: float,
    scores: Array,
    result: Array,
) -> None:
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
                    out[column + k] += values[leaf, k]
                column = column + width if column + width < len(out) else 0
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
    finished: Any = -1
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
    starts: Array,
    values: Array,
    baseline: Array,
    softmax_scale: float,
    sieve: Sieve,
    all_leaves: Array,
    all_sums: Array,
    all_scores: Array,
    result: Array,
) -> None:
    """Leaves of one value are summed by score in `all_sums`, which for wider leaves is empty."""
    leaves, scores = all_leaves[worker], all_scores[worker * ROW_BLOCK :][:ROW_BLOCK]
    start, sums = block * ROW_BLOCK, all_sums[worker]
    answer(columns, start, layout.questions, layout.level_sets, sieve.answers[worker])
    for k in range(len(sums)):
        for row in range(ROW_BLOCK):
            sums[k, row] = baseline[k]
    if not len(sums):
        _start_from(baseline, scores)
    for tree in range(len(starts) - 1):
        first, stop = starts[tree], starts[tree + 1]
        if stop - first > MOST_SIFTED_SPLITS:
            walk(columns, start, layout.steps[2 * first + tree :], layout.level_sets, leaves)
        else:
            sift(layout.gates[first:stop], sieve, worker, leaves)
        if len(sums):
            own, out = values[first + tree :], sums[tree % len(sums)]
            for row in range(0, ROW_BLOCK, 8):
                add_to(out, row, gather(own, leaves, row))
        else:
            _add_vectors(values[first + tree :], leaves, scores)
    for k in range(len(sums)):
        for row in range(ROW_BLOCK):
            scores[row, k] = sums[k, row]
    _finish(scores, softmax_scale, result[start:][:ROW_BLOCK])
