"""Scores, probabilities and leaves from a forest.

A batch is binned by the forest's own thresholds and routed a block at a time; a few rows walk the
trees directly. Both add the trees in order, so a row's result does not depend on its company.
"""

import itertools
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from stagewise.data.binning import Binning
from stagewise.data.bins import ROW_BLOCK
from stagewise.data.table import DenseTable, Piece
from stagewise.model.forest import Forest
from stagewise.model.routing import ROUTE, lay_tree, router, set_route
from stagewise.model.sieve import (
    GATE,
    MOST_SIFTED_SPLITS,
    Sieve,
    allocate_sieve,
    answer,
    share_answers,
    sift,
)
from stagewise.model.softmax import write_softmax
from stagewise.model.walk import STEP, walk
from stagewise.runtime.arrays import Array, aligned_zeros, round_up
from stagewise.runtime.jit import helper, kernel
from stagewise.runtime.scalars import stack_words
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Team, thread_count
from stagewise.runtime.vectors import add_to, gather, load

FEW_ROWS = 24
_TREES_AT_ONCE = 16
_SPLIT_VISITS_PER_THREAD = 2**24  # about half a millisecond


class Predictor:
    """A forest made ready to predict. Threads may share one.

    Given `softmax_scale`, `predict` and `predict_few` return probabilities in place of scores.
    """

    def __init__(self, forest: Forest) -> None:
        self._forest = forest
        self._n_scores = len(forest.baseline)
        n_leaves, width = forest.values.shape
        self._values = aligned_zeros((n_leaves, round_up(width, 4) if width > 1 else 1), float)
        self._values[:, :width] = forest.values
        self._baseline = np.zeros(max(self._n_scores, self._values.shape[1]))
        self._baseline[: self._n_scores] = forest.baseline
        self._splits, self._starts = forest.splits.copy(), forest.starts.copy()
        self._links = self._routes(self._splits, np.zeros(len(self._splits), np.int64))

    def predict_few(self, rows: Array, softmax_scale: float = 0.0) -> Array:
        """Predict a float array in one compiled call."""
        scores, result = self._outputs(len(rows), len(rows), softmax_scale)
        trees = (self._splits, self._links, self._starts, self._values, self._baseline)
        _predict_few(rows, *trees, softmax_scale, scores, result)
        return result

    def predict(self, table: Piece, n_jobs: int | None, softmax_scale: float = 0.0) -> Array:
        if table.n_rows <= FEW_ROWS and isinstance(table, DenseTable):
            return self.predict_few(table.matrix(), softmax_scale)
        binning, (questions, gates, steps) = self.binned[0], self._laid_out
        with self.team_for(table, n_jobs) as team:
            scores, result = self._outputs(team.size * ROW_BLOCK, table.n_rows, softmax_scale)
            trees = (questions, gates, steps, self._starts, self._values, self._baseline)
            sieve = allocate_sieve(len(questions), len(gates), team.size)
            sums = aligned_zeros((team.size, ROW_BLOCK), np.float64)
            leaves = aligned_zeros((team.size, ROW_BLOCK), np.uint32)
            for chunk in binning.apply(table, team).chunks(np.arange(len(binning.features)), team):
                outputs = (sieve, leaves, sums, scores, result[chunk.start :][: chunk.n_rows])
                n_blocks = -(-chunk.n_rows // ROW_BLOCK)
                team.run(_predict_block, n_blocks, chunk.columns, *trees, softmax_scale, *outputs)
        return result

    def leaves(self, table: Piece, n_jobs: int | None) -> Iterator[Array]:
        """The leaf of every row, tree by tree. Each array is overwritten by the next."""
        binning, routes = self.binned
        leaves = np.empty(round_up(table.n_rows, ROW_BLOCK), np.uint32)
        with self.team_for(table, n_jobs) as team:
            bins = binning.apply(table, team)
        alone = Team(1)  # the caller may pause between trees, or never finish
        for first, stop in itertools.pairwise(self._starts):
            router(bins, np.array([stop - first + 1]), routes[first:stop], leaves, alone)()
            yield leaves[: table.n_rows]

    def staged_scores(
        self, table: Piece, n_jobs: int | None, start: Array | None = None
    ) -> Iterator[Array]:
        forest = self._forest
        scores = np.tile(forest.baseline, (table.n_rows, 1)) if start is None else start.copy()
        width = forest.values.shape[1]
        for index, leaves in enumerate(self.leaves(table, n_jobs)):
            first = index * width % self._n_scores
            scores[:, first : first + width] += forest.tree(index).values[leaves]
            if (index + 1) % forest.trees_per_round == 0:
                yield scores.copy()

    def _outputs(self, n_sums: int, n_rows: int, softmax_scale: float) -> tuple[Array, Array]:
        n_columns = max(self._n_scores, 2) if softmax_scale else self._n_scores
        return np.empty((n_sums, len(self._baseline))), np.empty((n_rows, n_columns))

    def team_for(self, table: Piece, n_jobs: int | None) -> Team:
        visits = table.n_rows * (len(self._splits) + 64 * (self._forest.n_trees + table.n_features))
        useful = min(visits // _SPLIT_VISITS_PER_THREAD, table.n_rows // ROW_BLOCK)
        return Team(min(thread_count(n_jobs), useful) if useful > 1 else 1)

    @cached_property
    def binned(self) -> tuple[Binning, Array]:
        """The binning whose edges are the thresholds, and the splits in its terms."""
        splits = self._splits.copy()
        features, splits["feature"] = np.unique(splits["feature"], return_inverse=True)
        order = np.argsort(splits["feature"], kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(splits["feature"][order])) + 1)
        edges, split_bins = [], np.empty(len(splits), np.int64)
        for group in groups[: len(features)]:
            thresholds = splits["threshold"][group]
            edges.append(np.union1d(thresholds, [np.inf]))
            split_bins[group] = np.searchsorted(edges[-1], thresholds) + 1
        return Binning(edges, features.astype(np.int64)), self._routes(splits, split_bins)

    @cached_property
    def _laid_out(self) -> tuple[Array, Array, Array]:
        """The distinct questions that the splits ask, and every tree's gates or steps."""
        routes, starts = self.binned[1], self._starts
        gates, steps = np.zeros(len(routes), GATE), np.empty(2 * len(routes) + len(starts), STEP)
        _lay_trees(routes, starts, gates, steps)
        return share_answers(routes, starts, gates), gates, steps

    def _routes(self, splits: Array, split_bins: Array) -> Array:
        routes = np.zeros(len(splits), ROUTE)
        _set_routes(splits, split_bins, self._starts, routes)
        return routes


@kernel
def _set_routes(splits: Array, split_bins: Array, starts: Array, routes: Array) -> None:
    for tree in range(len(starts) - 1):
        for at in range(starts[tree], starts[tree + 1]):
            set_route(routes[at], splits[at], at - starts[tree], splits[at].feature, split_bins[at])


@kernel
def _lay_trees(routes: Array, starts: Array, gates: Array, steps: Array) -> None:
    for tree in range(len(starts) - 1):
        first = starts[tree]
        lay_tree(routes[first : starts[tree + 1]], gates[first:], steps[2 * first + tree :])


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
def _predict_few(
    rows: Array,
    splits: Array,
    routes: Array,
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
            _descend(cells, splits, routes, own_starts, count, cursors)
            for tree in range(count):
                leaf = own_starts[tree] + first + tree + ~np.int32(cursors[tree])
                for k in range(width):
                    out[column + k] += values[leaf, k]
                column = column + width if column + width < len(out) else 0
    _finish(scores, softmax_scale, result)


@helper
def _descend(
    cells: Array, splits: Array, routes: Array, starts: Array, count: int, cursors: Array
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
                cursors[tree] = cursor = routes[at].children[np.uint8(right)]
                finished &= cursor


@Task
def _predict_block(
    block: int,
    worker: int,
    columns: Array,
    questions: Array,
    gates: Array,
    steps: Array,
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
    leaves, scores = all_leaves[worker], all_scores[worker * ROW_BLOCK :][:ROW_BLOCK]
    start, sums, lone = block * ROW_BLOCK, all_sums[worker], values.shape[1] == 1
    answer(columns, start, questions, sieve.answers[worker])
    _start_from(baseline, scores)
    n_turns = len(baseline) if lone else 1
    for turn in range(n_turns):
        for row in range(ROW_BLOCK):
            sums[row] = baseline[turn]
        for tree in range(turn, len(starts) - 1, n_turns):
            first, stop = starts[tree], starts[tree + 1]
            if stop - first > MOST_SIFTED_SPLITS:
                walk(columns, start, steps[2 * first + tree :], leaves)
            else:
                sift(gates[first:stop], sieve, worker, leaves)
            own = values[first + tree :]
            if lone:
                for row in range(0, ROW_BLOCK, 8):
                    add_to(sums, row, gather(own, leaves, row))
            else:
                _add_vectors(own, leaves, scores)
        for row in range(ROW_BLOCK if lone else 0):
            scores[row, turn] = sums[row]
    _finish(scores, softmax_scale, result[start:][:ROW_BLOCK])
