"""Scores, probabilities and leaves from a forest.

A batch is binned by the forest's own thresholds and routed a block at a time; a few rows walk the
trees directly. Both add the trees in order, so a row's result does not depend on its company.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from stagewise.data.binning import Binning
from stagewise.data.bins import ROW_BLOCK
from stagewise.data.table import DenseTable, Table
from stagewise.model.forest import Forest
from stagewise.model.routing import child, find_leaves, route_block
from stagewise.model.softmax import write_softmax
from stagewise.runtime.arrays import Array, aligned_zeros, round_up
from stagewise.runtime.jit import helper, kernel
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Team, thread_count
from stagewise.runtime.vectors import add_to, load

FEW_ROWS = 24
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

    def predict_few(self, rows: Array, softmax_scale: float = 0.0) -> Array:
        """Predict a float array in one compiled call."""
        scores, result = self._outputs(len(rows), len(rows), softmax_scale)
        _predict_few(
            rows, self._splits, self._starts, self._values, self._baseline, softmax_scale, scores,
            result,
        )  # fmt: skip
        return result

    def predict(self, table: Table, n_jobs: int | None, softmax_scale: float = 0.0) -> Array:
        if table.n_rows <= FEW_ROWS and isinstance(table, DenseTable):
            return self.predict_few(table.matrix(), softmax_scale)
        binning, splits, split_bins = self._binned
        with self._team(table, n_jobs) as team:
            scores, result = self._outputs(team.size * ROW_BLOCK, table.n_rows, softmax_scale)
            leaves = aligned_zeros((team.size, ROW_BLOCK), np.uint32)
            trees = (splits, split_bins, self._starts, self._values, self._baseline)
            bins = binning.apply(table, team)
            for start, n_rows, *columns in bins.chunks(splits["feature"], team):
                outputs = (softmax_scale, leaves, scores, result[start : start + n_rows])
                team.run(_predict_block, -(-n_rows // ROW_BLOCK), *columns, *trees, *outputs)
        return result

    def leaves(self, table: Table, n_jobs: int | None) -> Iterator[Array]:
        """The leaf of every row, tree by tree. Each array is overwritten by the next."""
        binning, splits, split_bins = self._binned
        leaves = np.empty(round_up(table.n_rows, ROW_BLOCK), np.uint32)
        with self._team(table, n_jobs) as team:
            bins = binning.apply(table, team)
        alone = Team(1)  # the caller may pause between trees, or never finish
        for own in map(slice, self._starts, self._starts[1:]):
            find_leaves(bins, splits[own], split_bins[own], leaves, alone)
            yield leaves[: table.n_rows]

    def staged_scores(self, table: Table, n_jobs: int | None) -> Iterator[Array]:
        forest = self._forest
        scores = np.tile(forest.baseline, (table.n_rows, 1))
        width = forest.values.shape[1]
        for index, leaves in enumerate(self.leaves(table, n_jobs)):
            first = index % forest.trees_per_round
            scores[:, first : first + width] += forest.tree(index).values[leaves]
            if first + 1 == forest.trees_per_round:
                yield scores.copy()

    def _outputs(self, n_sums: int, n_rows: int, softmax_scale: float) -> tuple[Array, Array]:
        n_columns = max(self._n_scores, 2) if softmax_scale else self._n_scores
        return np.empty((n_sums, len(self._baseline))), np.empty((n_rows, n_columns))

    def _team(self, table: Table, n_jobs: int | None) -> Team:
        visits = table.n_rows * (len(self._splits) + 64 * (self._forest.n_trees + table.n_features))
        useful = min(visits // _SPLIT_VISITS_PER_THREAD, table.n_rows // ROW_BLOCK)
        return Team(min(thread_count(n_jobs), useful) if useful > 1 else 1)

    @cached_property
    def _binned(self) -> tuple[Binning, Array, Array]:
        """The binning whose edges are the thresholds, and the splits in its terms."""
        splits = self._splits.copy()
        features, splits["feature"] = np.unique(splits["feature"], return_inverse=True)
        order = np.argsort(splits["feature"], kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(splits["feature"][order])) + 1)
        edges, split_bins = [], np.empty(len(splits), np.int32)
        for group in groups[: len(features)]:
            thresholds = splits["threshold"][group]
            edges.append(np.union1d(thresholds, [np.inf]))
            split_bins[group] = np.searchsorted(edges[-1], thresholds) + 1
        return Binning(edges, features.astype(np.int64)), splits, split_bins


@helper
def _start_from(baseline: Array, scores: Array) -> None:
    for row in range(len(scores)):
        for k in range(len(baseline)):
            scores[row, k] = baseline[k]


@helper
def _add_leaf(values: Array, leaf: int, tree: int, scores: Array, row: int) -> None:
    width, n_scores = values.shape[1], scores.shape[1]
    if width == 1:
        scores[row, tree % n_scores] += values[leaf, 0]
    for k in range(0, width - 3, 4):
        add_to(scores, row * n_scores + k, load(values, leaf * width + k, 4))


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
    starts: Array,
    values: Array,
    baseline: Array,
    softmax_scale: float,
    scores: Array,
    result: Array,
) -> None:
    _start_from(baseline, scores)
    for row in range(len(rows)):
        for tree in range(len(starts) - 1):
            first = starts[tree]
            cursor = first if starts[tree + 1] > first else ~0
            while cursor >= 0:
                split = splits[np.uint64(cursor)]
                value = rows[row, split.feature]
                goes_right = (value > split.threshold) | ((value != value) & ~split.missing_left)
                cursor = child(split, cursor, goes_right)
            _add_leaf(values, first + tree + ~cursor, tree, scores, row)
    _finish(scores, softmax_scale, result)


@Task
def _predict_block(
    block: int,
    worker: int,
    columns: Array,
    column_of: Array,
    splits: Array,
    split_bins: Array,
    starts: Array,
    values: Array,
    baseline: Array,
    softmax_scale: float,
    all_leaves: Array,
    all_scores: Array,
    result: Array,
) -> None:
    leaves, scores = all_leaves[worker], all_scores[worker * ROW_BLOCK :][:ROW_BLOCK]
    _start_from(baseline, scores)
    for tree in range(len(starts) - 1):
        first, stop = starts[tree], starts[tree + 1]
        route_block(
            columns, column_of, block * ROW_BLOCK, splits[first:stop], split_bins[first:], leaves
        )
        own_values = values[first + tree :]
        for row in range(ROW_BLOCK):
            _add_leaf(own_values, leaves[row], tree, scores, row)
    _finish(scores, softmax_scale, result[block * ROW_BLOCK :][:ROW_BLOCK])
