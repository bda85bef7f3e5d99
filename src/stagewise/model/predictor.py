"""Scores, probabilities and leaves from a forest.

A batch is binned by the forest's own thresholds and routed a block at a time; a few rows walk the
trees directly.
"""

import itertools
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from stagewise.data.binning import Binning, level_edges
from stagewise.data.bins import ROW_BLOCK
from stagewise.data.table import DenseTable, Piece
from stagewise.model.forest import FINEST_STEP, Forest
from stagewise.model.routing import ROUTE, lay_tree, router, set_route
from stagewise.model.scores import SCORE_LANES, Addends, Layout, Scratch, score_block, score_rows
from stagewise.model.sieve import allocate_gates, allocate_sieve, share_answers
from stagewise.model.walk import STEP
from stagewise.runtime.arrays import Array, aligned_zeros, round_up
from stagewise.runtime.jit import kernel
from stagewise.runtime.team import Team, thread_count

FEW_ROWS = 24
_SPLIT_VISITS_PER_THREAD = 2**24  # about half a millisecond
_VISITS_PER_VALUE = 64  # what it costs to bin a cell or to add a leaf


class Predictor:
    """A forest made ready to predict. Threads may share one.

    Given `softmax_scale`, `predict` and `predict_few` return probabilities in place of scores.
    """

    def __init__(self, forest: Forest) -> None:
        self._forest = forest
        self._n_scores = len(forest.baseline)
        # A read-only array would have the kernels compiled again for its type.
        self._splits = np.require(forest.splits, None, ["C", "W"])
        self._starts, self.level_sets = forest.starts.copy(), forest.level_sets.copy()
        self._addends = _addends_of(forest, self._starts)
        self._layouts: dict[bool, Layout] = {}  # by whether any value is missing

    def predict_few(self, rows: Array, softmax_scale: float = 0.0) -> Array:
        """Predict a float array in one compiled call."""
        scores = np.empty((len(rows), len(self._addends.baseline)))
        result = self._empty_result(len(rows), softmax_scale)
        trees = (self._splits, self._links, self.level_sets, *self._addends)
        score_rows(rows, *trees, softmax_scale, scores, result)
        return result

    def predict(self, table: Piece, n_jobs: int | None, softmax_scale: float = 0.0) -> Array:
        """(rows, scores), or (rows, classes)."""
        if table.n_rows <= FEW_ROWS and isinstance(table, DenseTable):
            return self.predict_few(table.matrix(), softmax_scale)
        binning, _ = self.binned
        result = self._empty_result(table.n_rows, softmax_scale)
        with self.team_for(table, n_jobs) as team:
            for chunk in binning.apply(table, team).chunks(np.arange(len(binning.features)), team):
                layout = self._layout(chunk.columns[:, : chunk.n_rows].min(initial=1) == 0)
                inputs = (chunk.columns, layout, self._addends, softmax_scale)
                scratch, out = self._scratch(layout, team), result[chunk.start :][: chunk.n_rows]
                team.run(score_block, -(-chunk.n_rows // ROW_BLOCK), *inputs, scratch, out)
        return result

    def leaves(self, table: Piece, n_jobs: int | None) -> Iterator[Array]:
        """The leaf of every row, tree by tree. Each array is overwritten by the next."""
        binning, routes = self.binned
        leaves = np.empty(round_up(table.n_rows, ROW_BLOCK), np.uint32)
        with self.team_for(table, n_jobs) as team:
            bins = binning.apply(table, team)
        alone = Team(1)  # the caller may pause between trees, or never finish
        for first, stop in itertools.pairwise(self._starts):
            n_leaves = np.array([stop - first + 1])
            router(bins, n_leaves, routes[first:stop], self.level_sets, leaves, alone)()
            yield leaves[: table.n_rows]

    def staged_scores(
        self, table: Piece, n_jobs: int | None, start: Array | None = None
    ) -> Iterator[Array]:
        """The scores after each round, as (rows, scores), from `start` or else the baseline."""
        forest = self._forest
        scores = np.tile(forest.baseline, (table.n_rows, 1)) if start is None else start.copy()
        width = forest.width
        for index, leaves in enumerate(self.leaves(table, n_jobs)):
            first = index * width % self._n_scores
            scores[:, first : first + width] += forest.tree(index).values[leaves]
            if (index + 1) % forest.trees_per_round == 0:
                yield scores.copy()

    def _empty_result(self, n_rows: int, softmax_scale: float) -> Array:
        return np.empty((n_rows, max(self._n_scores, 2) if softmax_scale else self._n_scores))

    def _scratch(self, layout: Layout, team: Team) -> Scratch:
        n_sums = self._n_scores if self._addends.values.shape[1] == 1 else 0
        baseline = self._addends.baseline
        totals = aligned_zeros((team.size, ROW_BLOCK, len(baseline)), baseline.dtype)
        return Scratch(
            sieve=allocate_sieve(len(layout.questions), len(layout.gates), team.size),
            leaves=aligned_zeros((team.size, ROW_BLOCK), np.uint32),
            sums=aligned_zeros((team.size, n_sums, ROW_BLOCK), np.float64),
            totals=totals,
            scores=totals.astype(float, copy=False),
        )

    def team_for(self, table: Piece, n_jobs: int | None) -> Team:
        """As many of the threads allowed as the work would repay."""
        visits = table.n_rows * (
            len(self._splits) + _VISITS_PER_VALUE * (self._forest.n_trees + table.n_features)
        )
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
            by_levels = splits["by_levels"][group[0]]
            edges.append(level_edges() if by_levels else np.union1d(thresholds, [np.inf]))
            split_bins[group] = np.searchsorted(edges[-1], thresholds) + 1
        return Binning(edges, features.astype(np.int64)), self._routes(splits, split_bins)

    @cached_property
    def _links(self) -> Array:
        """(splits,) of ROUTE without bins, which give a few rows the children and the sets."""
        return self._routes(self._splits, np.zeros(len(self._splits), np.int64))

    def _layout(self, any_missing: bool) -> Layout:
        if any_missing not in self._layouts:
            routes, starts = self.binned[1].copy(), self._starts
            if not any_missing:  # splits that differ only in where those go can share an answer
                routes["span"] += routes["lowest"]
                routes["lowest"] = 0
            gates = allocate_gates(len(routes))
            steps = np.empty(2 * len(routes) + len(starts), STEP)
            _lay_trees(routes, starts, gates, steps)
            questions = share_answers(routes, starts, gates)
            self._layouts[any_missing] = Layout(questions, gates, steps, self.level_sets)
        return self._layouts[any_missing]

    def _routes(self, splits: Array, split_bins: Array) -> Array:
        routes = np.zeros(len(splits), ROUTE)
        _set_routes(splits, split_bins, self._starts, routes)
        routes["level_set"] = -1
        routes["level_set"][splits["by_levels"]] = self._first_equal_sets
        return routes

    @cached_property
    def _first_equal_sets(self) -> Array:
        """For each set of levels, the first like it, so that equal splits share an answer."""
        sets = self.level_sets.view(f"V{self.level_sets.shape[1]}")[:, 0]
        _, firsts, kinds = np.unique(sets, return_index=True, return_inverse=True)
        return firsts[kinds]


def _addends_of(forest: Forest, starts: Array) -> Addends:
    """Bytes are added as they are, if that is exact."""
    codes, factors, baseline, quantum = forest.codes, np.ones(forest.n_trees), forest.baseline, 1.0
    if forest.scales is not None:
        n_runs = forest.trees_per_round
        whole = np.r_[forest.scales, baseline] * (n_runs / FINEST_STEP)
        is_exact = n_runs.bit_count() == 1 and not (whole % 1).any()
        most = 128 * np.abs(whole[: forest.n_trees]).sum() + np.abs(whole).max()
        if is_exact and most < 2**31:
            factors, baseline = np.split(whole.astype(np.int32), [forest.n_trees])
            quantum = FINEST_STEP / n_runs
        else:
            codes = forest.values
    width = round_up(forest.width, SCORE_LANES) if forest.width > 1 else 1
    values = aligned_zeros((len(codes), width), codes.dtype)
    values[:, : forest.width] = codes
    baseline = np.pad(baseline, (0, max(width - len(baseline), 0)))
    return Addends(starts, values, factors, baseline, quantum)


@kernel
def _set_routes(splits: Array, split_bins: Array, starts: Array, routes: Array) -> None:
    """Make a route of each split, whose last bin on the left is in `split_bins`."""
    for tree in range(len(starts) - 1):
        for at in range(starts[tree], starts[tree + 1]):
            set_route(routes[at], splits[at], at - starts[tree], splits[at].feature, split_bins[at])


@kernel
def _lay_trees(routes: Array, starts: Array, gates: Array, steps: Array) -> None:
    """Fill in the gates or the steps of every tree."""
    for tree in range(len(starts) - 1):
        first = starts[tree]
        lay_tree(routes[first : starts[tree + 1]], gates[first:], steps[2 * first + tree :])
