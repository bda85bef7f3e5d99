"""Grow one tree after another on the same rows.

Everything is allocated and bound to its job once. A tree then takes three kinds of call: one to
start, one for each step, and one to finish.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from stagewise.data.binning import Binning
from stagewise.data.bins import Bins, DenseBins, densify, empty_columns
from stagewise.data.spread import Spread
from stagewise.model.routing import router
from stagewise.runtime.arrays import Array
from stagewise.runtime.team import Job, Team, in_turn
from stagewise.tree.frontier import advance, plant
from stagewise.tree.histogram import allocate_scratch, build, merge
from stagewise.tree.leaves import ROWS_PER_TASK, settle, sum_rows
from stagewise.tree.nodes import MOST_EXPANDED
from stagewise.tree.panels import has_missing
from stagewise.tree.partition import sample_rows, split_rows
from stagewise.tree.planning import plan
from stagewise.tree.rules import MAX_LEAVES, Constraints, Cuts, TreeRules
from stagewise.tree.search import allocate_desk, search
from stagewise.tree.shape import flatten
from stagewise.tree.sharing import pool_leaf_sums, search_together
from stagewise.tree.statistics import (
    BLOCK_ROWS,
    Quantised,
    Statistics,
    allocate,
    choose_quanta,
    quantise,
)
from stagewise.tree.workspace import allocate_workspace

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
        spread: Spread,
        binning: Binning,
        rules: TreeRules,
        constraints: Constraints,
        statistics: Statistics,
        width: int,
        team: Team,
    ) -> None:
        self._bins, self._statistics, self._width, self._team = bins, statistics, width, team
        self._constraints, self._cohort = constraints, spread.cohort
        self._space = space = allocate_workspace(
            bins, spread, binning, rules, constraints.directions, statistics, width, team
        )
        self.shape, self.leaves = space.shape, space.sets.spare
        # Wide lanes cost little on a small table, and make its splits exact where that is asked.
        self._may_be_narrow = spread.n_rows > (BLOCK_ROWS if rules.cuts == Cuts.LOWEST else 256)
        self._blur_limit = _BLURRED_SHARE * rules.subsample * spread.n_rows

        state = space.tree.state
        self._number, self._split_tasks = state["number"], state["split_tasks"]
        self._overflowed, self._blurred_rows = state["overflowed"], state["blurred_rows"]
        edges = (binning.features, binning.edges, binning.first_edges)
        gaps = has_missing(bins, spread) & (rules.subsample < 1)
        self._flatten = team.bind(flatten, 1, space.tree, space.terms, *edges, gaps, self.shape)
        self._route = router(bins, self.shape.n_leaves, self.shape.routes, self.leaves, team)
        self._split_rows = self._bind_partition()
        self._lanes: dict[bool, tuple[Quantised, Call]] = {}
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
        in_turn(*self._bind_quanta(own, False))()
        self.shape.n_leaves[0] = 1
        self._bind_sums(own)()

    def _own_statistics(self, first_score: int) -> Statistics:
        return self._statistics.of_scores(slice(first_score, first_score + self._width))

    def _bind(self, first_score: int, narrow: bool) -> _Calls:
        _, terms, sets, totals, _, tree, *_ = self._space
        bind, own, n_shards = self._team.bind, self._own_statistics(first_score), len(totals)
        lanes, find_splits = self._lanes.get(narrow) or self._bind_lanes(narrow)
        start = in_turn(
            *self._bind_quanta(own, narrow),
            bind(quantise, n_shards, sets.shard_starts, own, terms, lanes),
            bind(sample_rows, n_shards, sets, terms, lanes, totals),
            *self._cohort.if_shared(partial(self._cohort.pool, totals)),
            bind(plant, 1, tree, totals, terms),
            find_splits,
        )
        step = in_turn(*self._split_rows, find_splits)
        finish = in_turn(self._flatten, self._bind_sums(own))
        return self._calls.setdefault((first_score, narrow), _Calls(start, step, finish))

    def _bind_quanta(self, statistics: Statistics, narrow: bool) -> list[Call]:
        cohort, own, space = self._cohort, statistics.largest, self._space
        largest = own if cohort.alone else np.zeros((*own.shape[:2], 1))

        def pool_largest() -> None:
            largest[..., 0] = cohort.largest(own.max(axis=2, initial=0))

        choose = self._team.bind(choose_quanta, 1, largest, narrow, space.tree.state, space.terms)
        return [*cohort.if_shared(pool_largest), choose]

    def _bind_lanes(self, narrow: bool) -> tuple[Quantised, Call]:
        """The statistics in one precision, and the job that finds the new nodes' splits in them."""
        table, terms, sets, _, histograms, tree, work, *_ = self._space
        bind, n_threads, state = self._team.bind, self._team.size, tree.state
        first_residual, n_lanes = int(terms[0]["first_residual"]), int(terms[0]["n_lanes"])
        dtype = np.int32 if narrow else np.float64
        lanes = allocate(self._bins.n_rows, first_residual, n_lanes, self._statistics.labels, dtype)
        scratch = allocate_scratch(table, n_lanes, lanes, n_threads)
        desk = allocate_desk(table, n_lanes, n_threads)
        rows = (table, sets, lanes, tree)
        features = (np.argsort(table.features["index"]), table.features, self._constraints)
        steps = (
            bind(build, state["build_tasks"], *rows, work.slices, scratch, histograms)
            + bind(merge, state["merge_tasks"], n_threads, tree, work, histograms),
            bind(search, state["search_tasks"], *rows, work, terms, scratch, desk, histograms),
            bind(advance, 1, tree, work, terms),
        )
        find_splits = in_turn(
            bind(plan, 1, tree, work, sets.bounds, *features, terms),
            *(
                steps
                if self._cohort.alone
                else [search_together(self._space, self._cohort, *steps)]
            ),
        )
        return self._lanes.setdefault(narrow, (lanes, find_splits))

    def _bind_sums(self, statistics: Statistics) -> Call:
        space, bind, leaves = self._space, self._team.bind, self.leaves[: self._bins.n_rows]
        n_tasks = -(-len(leaves) // ROWS_PER_TASK)
        return in_turn(
            self._route,
            bind(sum_rows, n_tasks, leaves, statistics, space.terms, space.shares),
            *self._cohort.if_shared(partial(pool_leaf_sums, space, self._cohort)),
            bind(settle, 1, space.terms, space.shares, self.shape),
        )

    def _bind_partition(self) -> list[Call]:
        bins, tree, team = self._bins, self._space.tree, self._team

        def divide(columns: Array, column_of: Array) -> Job:
            nodes = (self._space.sets, tree.nodes, tree.state, tree.expanded)
            return team.bind(split_rows, self._split_tasks, *nodes, columns, column_of)

        if isinstance(bins, DenseBins):
            return [divide(bins.columns, np.arange(len(bins.columns), dtype=np.uint32))]
        columns = empty_columns(MOST_EXPANDED, bins.n_rows, bins.bins.dtype)
        column_of = np.zeros(len(bins.zero_bins), np.uint32)

        def load_columns() -> None:
            features = np.unique(
                tree.nodes["feature"][tree.expanded[: tree.state[0]["n_expanded"]]]
            )
            column_of[features] = np.arange(len(features))
            team.run(densify, len(features), bins, features.astype(np.uint32), 0, columns)

        return [load_columns, divide(columns, column_of)]
