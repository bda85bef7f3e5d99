"""Grow one tree after another on the same rows.

Everything is allocated and bound to its job once. A tree then takes three kinds of call: one to
start, one for each step, and one to finish.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stagewise.data.binning import Binning
from stagewise.data.bins import Bins, DenseBins, densify, empty_columns
from stagewise.model.routing import router
from stagewise.runtime.arrays import Array, aligned_zeros, round_up
from stagewise.runtime.team import Job, Team, in_turn
from stagewise.tree import frontier, histogram, leaves, partition, planning, search, sizing
from stagewise.tree.nodes import MOST_EXPANDED, allocate_sapling, allocate_work
from stagewise.tree.panels import has_missing, lay_out
from stagewise.tree.rules import MAX_LEAVES, Constraints, Cuts, TreeRules
from stagewise.tree.shape import allocate_shape, flatten
from stagewise.tree.statistics import (
    BLOCK_ROWS,
    Quantised,
    Statistics,
    allocate,
    choose_quanta,
    quantise,
)

_BLURRED_SHARE = 1 / 16  # of the rows, above which narrow lanes did not do

Call = Callable[[], None]


class _Calls(NamedTuple):
    start: Call
    step: Call
    finish: Call


class Grower:
    """Each tree fits `width` of the scores. It is left in `shape`, and its rows' in `leaves`."""

    def __init__(
        self,
        bins: Bins,
        binning: Binning,
        rules: TreeRules,
        constraints: Constraints,
        statistics: Statistics,
        width: int,
        team: Team,
    ) -> None:
        self._bins, self._statistics, self._width, self._team = bins, statistics, width, team
        self._constraints = constraints
        # Wide lanes cost little on a small table, and make its splits exact where that is asked.
        self._may_be_narrow = bins.n_rows > (BLOCK_ROWS if rules.cuts == Cuts.LOWEST else 256)
        self._table = table = lay_out(
            bins,
            binning.n_edges + 1,
            constraints.directions,
            rules.n_drawn(len(binning.features)) / max(len(binning.features), 1),
            team,
        )
        self._terms = rules.terms(bins.n_rows, len(table.features), width, statistics)
        terms, most_leaves = self._terms[0], rules.most_leaves(bins.n_rows)
        sizing.size_work(table, bins.n_rows, team.size, terms)
        self._histograms, n_slots = sizing.allocate_histograms(table, most_leaves, terms)

        n_nodes, self._n_lanes = (
            2 * most_leaves + 4 * int(terms["max_leaves"]) + 2,
            int(terms["n_lanes"]),
        )
        self._tree = allocate_sapling(n_nodes, self._n_lanes, n_slots)
        self._work = allocate_work(
            len(table.features), len(table.panels), self._n_lanes, int(terms["n_slices"])
        )
        self._sets = partition.allocate_row_sets(bins.n_rows, n_nodes, team.size)
        terms["n_shards"] = self._n_shards = len(self._sets.bounds)
        self._totals = aligned_zeros((self._n_shards, round_up(self._n_lanes, 16)), np.float64)
        self.shape = allocate_shape(
            most_leaves, max(width, 2) if len(statistics.labels) else width, width
        )
        self.leaves = self._sets.spare
        self._shares = leaves.allocate_shares(team.size, self.shape)

        state = self._tree.state
        self._number, self._split_tasks = state["number"], state["split_tasks"]
        self._overflowed, self._blurred_rows = state["overflowed"], state["blurred_rows"]
        self._blur_limit = _BLURRED_SHARE * rules.subsample * bins.n_rows
        gaps = has_missing(bins) & (rules.subsample < 1)
        self._flatten = team.bind(
            flatten,
            1,
            self._tree,
            self._terms,
            binning.features,
            binning.edges,
            binning.first_edges,
            gaps,
            self.shape,
        )
        self._route = router(bins, self.shape.n_leaves, self.shape.routes, self.leaves, team)
        self._split_rows = self._bind_partition()
        self._lanes: dict[bool, tuple[Quantised, Job]] = {}
        self._calls: dict[tuple[int, bool], _Calls] = {}

    def grow(self, number: int, first_score: int = 0, narrow: bool = False) -> bool:
        """Grow the fit's tree `number`. Return whether narrow lanes may have hidden its splits."""
        key = (first_score, narrow and self._may_be_narrow)
        start, step, finish = self._calls.get(key) or self._bind(*key)
        self._number[0] = number
        start()
        while self._split_tasks.item():
            step()
        if self._overflowed.item():
            raise ValueError(
                f"A tree passed the limit of {MAX_LEAVES:,} leaves: set max_depth, "
                "max_leaf_nodes or min_samples_leaf."
            )
        finish()
        return key[1] and self._blurred_rows.item() > self._blur_limit

    def sum_root(self, first_score: int) -> None:
        """Leave a tree of a single leaf."""
        own = self._own_statistics(first_score)
        self._team.run(choose_quanta, 1, own.largest, False, self._tree.state, self._terms)
        self.shape.n_leaves[0] = 1
        self._bind_sums(own)()

    def _own_statistics(self, first_score: int) -> Statistics:
        return self._statistics.of_scores(slice(first_score, first_score + self._width))

    def _bind_sums(self, statistics: Statistics) -> Call:
        n_rows, bind, outputs = self._bins.n_rows, self._team.bind, (self._terms, self._shares)
        return in_turn(
            self._route,
            bind(
                leaves.sum_rows,
                -(-n_rows // leaves.ROWS_PER_TASK),
                self.leaves[:n_rows],
                statistics,
                *outputs,
            ),
            bind(leaves.settle, 1, *outputs, self.shape),
        )

    def _bind(self, first_score: int, narrow: bool) -> _Calls:
        bind, tree, terms, sets = self._team.bind, self._tree, self._terms, self._sets
        own = self._own_statistics(first_score)
        lanes, find_splits = self._lanes.get(narrow) or self._bind_lanes(narrow)
        start = in_turn(
            bind(choose_quanta, 1, own.largest, narrow, tree.state, terms),
            bind(quantise, self._n_shards, sets.shard_starts, own, terms, lanes),
            bind(partition.sample_rows, self._n_shards, sets, terms, lanes, self._totals),
            bind(frontier.plant, 1, tree, self._totals, terms),
            find_splits,
        )
        finish = in_turn(self._flatten, self._bind_sums(own))
        self._calls[first_score, narrow] = _Calls(
            start, in_turn(*self._split_rows, find_splits), finish
        )
        return self._calls[first_score, narrow]

    def _bind_lanes(self, narrow: bool) -> tuple[Quantised, Job]:
        """The statistics in one precision, and the job that finds the new nodes' splits in them."""
        bind, table, tree, work, terms = (
            self._team.bind,
            self._table,
            self._tree,
            self._work,
            self._terms,
        )
        first_residual, labels = int(terms[0]["first_residual"]), self._statistics.labels
        lanes = allocate(
            self._bins.n_rows,
            first_residual,
            self._n_lanes,
            labels,
            np.int32 if narrow else np.float64,
        )
        scratch = histogram.allocate_scratch(table, self._n_lanes, lanes, self._team.size)
        desk = search.allocate_desk(table, self._n_lanes, self._team.size)
        state, histograms, rows = tree.state, self._histograms, (table, self._sets, lanes, tree)
        self._lanes[narrow] = (
            lanes,
            (
                bind(
                    planning.plan,
                    1,
                    tree,
                    work,
                    self._sets.bounds,
                    np.argsort(table.features["index"]),
                    table.features,
                    self._constraints,
                    terms,
                )
                + bind(
                    histogram.build, state["build_tasks"], *rows, work.slices, scratch, histograms
                )
                + bind(
                    histogram.merge, state["merge_tasks"], self._team.size, tree, work, histograms
                )
                + bind(
                    search.search,
                    state["search_tasks"],
                    *rows,
                    work,
                    terms,
                    scratch,
                    desk,
                    histograms,
                )
                + bind(frontier.advance, 1, tree, work, terms)
            ),
        )
        return self._lanes[narrow]

    def _bind_partition(self) -> list[Call]:
        bins, tree, team = self._bins, self._tree, self._team

        def split_rows(columns: Array, column_of: Array) -> Job:
            nodes = (tree.nodes, tree.state, tree.expanded)
            return team.bind(
                partition.split_rows, self._split_tasks, self._sets, *nodes, columns, column_of
            )

        if isinstance(bins, DenseBins):
            return [split_rows(bins.columns, np.arange(len(bins.columns), dtype=np.uint32))]
        columns = empty_columns(MOST_EXPANDED, bins.n_rows, bins.bins.dtype)
        column_of = np.zeros(len(bins.zero_bins), np.uint32)

        def load_columns() -> None:
            features = np.unique(
                tree.nodes["feature"][tree.expanded[: tree.state[0]["n_expanded"]]]
            )
            column_of[features] = np.arange(len(features))
            team.run(densify, len(features), bins, features.astype(np.uint32), 0, columns)

        return [load_columns, split_rows(columns, column_of)]
