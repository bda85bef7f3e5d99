"""Grow one tree after another on the same rows.

Everything is allocated and bound to its job once. A tree then takes a chain of jobs to start, one
for each step, and one to finish.
"""

from functools import partial

import numpy as np

from stagewise.data.bins import DenseBins, densify, empty_columns
from stagewise.model.routing import router
from stagewise.runtime.arrays import Array
from stagewise.runtime.team import Call, Job, Team, in_turn
from stagewise.tree.frontier import advance, plant
from stagewise.tree.histogram import allocate_scratch, build, merge
from stagewise.tree.leaves import ROWS_PER_TASK, settle, sum_rows
from stagewise.tree.nodes import MOST_EXPANDED
from stagewise.tree.partition import sample_rows, split_rows
from stagewise.tree.planning import plan
from stagewise.tree.rules import MAX_LEAVES, Cuts
from stagewise.tree.search import allocate_desk, search
from stagewise.tree.shape import flatten
from stagewise.tree.sharing import pool_leaf_sums, search_together
from stagewise.tree.site import Site
from stagewise.tree.statistics import (
    BLOCK_ROWS,
    Quantised,
    Statistics,
    allocate,
    choose_quanta,
    quantise,
)
from stagewise.tree.ties import pick_winners
from stagewise.tree.workspace import allocate_workspace

_BLURRED_SHARE = 1 / 16  # of the rows, above which narrow lanes did not do


class Grower:
    """Leaves a tree in `shape` and each row's leaf in `leaves`. `number` seeds the tree."""

    def __init__(self, site: Site, team: Team, n_growers: int = 1) -> None:
        self._site, self._team, self._network = site, team, site.global_rows.network
        self._space = space = allocate_workspace(site, team, n_growers)
        self.shape, self.leaves = space.shape, space.sets.spare
        rules, n_rows, state = site.rules, site.global_rows.n_rows, space.tree.state
        # Wide lanes cost little on a small table, and make its splits exact where that is asked.
        self._may_be_narrow = n_rows > (BLOCK_ROWS if rules.cuts == Cuts.LOWEST else 256)
        self._blur_limit = _BLURRED_SHARE * rules.subsample * n_rows
        self.number, self._blurred_rows = state["number"], state["blurred_rows"]

        edges = (site.binning.features, site.binning.edges, site.binning.first_edges)
        gaps = site.has_missing & (rules.subsample < 1)
        self._flatten = team.bind(flatten, 1, space.tree, space.terms, *edges, gaps, self.shape)
        grown = (self.shape.n_leaves, self.shape.routes, self.shape.level_sets)
        self._route = router(site.bins, *grown, self.leaves, team)
        self._split_rows = self._bind_partition()
        self._lanes: dict[bool, tuple[Quantised, Call]] = {}

    @property
    def blurred(self) -> bool:
        """Whether narrow lanes, if the last tree was asked to use them, may have hidden splits."""
        return self._may_be_narrow and self._blurred_rows.item() > self._blur_limit

    def bind(self, first_score: int = 0, narrow: bool = False) -> Call:
        """A call that grows a tree for the scores from `first_score` on."""
        _, terms, sets, totals, _, tree, *_ = self._space
        bind, own, n_shards = self._team.bind, self._own_statistics(first_score), len(totals)
        narrow = narrow and self._may_be_narrow
        lanes, find_splits = self._lanes.get(narrow) or self._bind_lanes(narrow)
        return in_turn(
            *self._bind_quanta(own, narrow),
            bind(quantise, n_shards, sets.shard_starts, own, terms, lanes),
            bind(sample_rows, n_shards, sets, terms, lanes, totals),
            *self._network.if_shared(partial(self._network.allreduce_shares, totals)),
            bind(plant, 1, tree, totals, terms),
            find_splits,
            self._while_growing(in_turn(*self._split_rows, find_splits)),
            self._flatten,
            self._bind_sums(own),
        )

    def sum_root(self, first_score: int) -> None:
        """Leave a tree of a single leaf."""
        own = self._own_statistics(first_score)
        in_turn(*self._bind_quanta(own, False))()
        self.shape.n_leaves[0] = 1
        self._bind_sums(own)()

    def _own_statistics(self, first_score: int) -> Statistics:
        return self._site.statistics.of_scores(slice(first_score, first_score + self._site.width))

    def _while_growing(self, step: Call) -> Call:
        state = self._space.tree.state
        split_tasks, overflowed = state["split_tasks"], state["overflowed"]
        if self._site.brief and self._team.size == 1:
            return self._team.repeat(step, split_tasks)

        def take_steps() -> None:
            while split_tasks.item():
                step()
            if overflowed.item():
                raise ValueError(
                    f"A tree passed the limit of {MAX_LEAVES:,} leaves: set max_depth, "
                    "max_leaf_nodes or min_samples_leaf."
                )

        return take_steps

    def _bind_quanta(self, statistics: Statistics, narrow: bool) -> list[Call]:
        network, own, space = self._network, statistics.largest, self._space
        largest = own if network.is_local else np.zeros((*own.shape[:2], 1))

        def pool_largest() -> None:
            largest[..., 0] = network.allreduce_max(own.max(axis=2, initial=0))

        scales = (largest, statistics.dispersion, narrow)
        choose = self._team.bind(choose_quanta, 1, *scales, space.tree.state, space.terms)
        return [*network.if_shared(pool_largest), choose]

    def _bind_lanes(self, narrow: bool) -> tuple[Quantised, Call]:
        """The statistics in one precision, and the job that finds the new nodes' splits in them."""
        table, terms, sets, _, histograms, tree, work, *_ = self._space
        site, bind, n_threads, state = self._site, self._team.bind, self._team.size, tree.state
        first_gradient, n_lanes = int(terms[0]["first_gradient"]), int(terms[0]["n_lanes"])
        dtype = np.int32 if narrow else np.float64
        lanes = allocate(site.bins.n_rows, first_gradient, n_lanes, site.statistics.labels, dtype)
        scratch = allocate_scratch(table, n_lanes, lanes, n_threads)
        desk = allocate_desk(table, n_lanes, n_threads)
        rows = (table, sets, lanes, tree)
        indices = table.features["index"]
        favoured_first = np.lexsort((indices, ~site.constraints.favoured[indices]))
        features = (favoured_first, table.features, site.constraints)
        search_and_pick = bind(
            search, state["search_tasks"], *rows, work, terms, scratch, desk, histograms
        ) + bind(pick_winners, 1, tree, work)
        steps = (
            bind(build, state["build_tasks"], *rows, work.slices, scratch, histograms)
            + bind(merge, state["merge_tasks"], n_threads, tree, work, histograms),
            search_and_pick + search_and_pick,
            bind(advance, 1, tree, work, terms),
        )
        find_splits = in_turn(
            bind(plan, 1, tree, work, sets.bounds, *features, terms),
            *(
                steps
                if self._network.is_local
                else [search_together(self._space, self._network, *steps)]
            ),
        )
        return self._lanes.setdefault(narrow, (lanes, find_splits))

    def _bind_sums(self, statistics: Statistics) -> Call:
        space, bind, leaves = self._space, self._team.bind, self.leaves[: self._site.bins.n_rows]
        n_tasks = -(-len(leaves) // ROWS_PER_TASK)
        return in_turn(
            self._route,
            bind(sum_rows, n_tasks, leaves, statistics, space.terms, space.shares),
            *self._network.if_shared(partial(pool_leaf_sums, space, self._network)),
            bind(settle, 1, space.terms, space.shares, self.shape),
        )

    def _bind_partition(self) -> list[Call]:
        bins, tree, team = self._site.bins, self._space.tree, self._team

        def divide(columns: Array, column_of: Array) -> Job:
            nodes = (self._space.sets, tree.nodes, tree.state, tree.expanded)
            return team.bind(split_rows, tree.state["split_tasks"], *nodes, columns, column_of)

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
