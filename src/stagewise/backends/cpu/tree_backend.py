"""The `TreeBackend` for the processor: each step of `grow`, bound to the task that does it."""

from typing import NamedTuple

import numpy as np

from stagewise.backends.cpu import tuning
from stagewise.backends.cpu.histogram import allocate_scratch, build_histogram
from stagewise.backends.cpu.leaves import ROWS_PER_TASK, allocate_shares, sum_leaves
from stagewise.backends.cpu.panels import Panels
from stagewise.backends.cpu.partition import (
    allocate_partition,
    count_children,
    partition_rows,
    sample_rows,
)
from stagewise.backends.cpu.quantising import Quantised, Statistics, allocate_quantised, quantise
from stagewise.backends.cpu.search import allocate_search_rooms, search_panel
from stagewise.backends.cpu.slices import allocate_slices, cut_slices, merge_slices
from stagewise.data.bins import Bins, DenseBins, densify, empty_columns
from stagewise.model.routing import router
from stagewise.runtime.arrays import Array, aligned_zeros, round_up
from stagewise.runtime.jobs import Counted, Step, in_turn
from stagewise.runtime.team import Team
from stagewise.tree.backend import RowSteps, Sums
from stagewise.tree.grown import GrownTree
from stagewise.tree.nodes import MOST_SPLITTING, GrowingTree, Requests
from stagewise.tree.spec import TreeSpec
from stagewise.tree.ties import bind_find_splits


class Table(NamedTuple):
    """What the growers of a run share."""

    bins: Bins  # by feature, to partition and route rows
    panels: Panels  # by row, to build histograms
    statistics: Statistics
    largest: Array  # as in `Sums`


class _Histograms(NamedTuple):
    """The statistics in one precision, and the steps that read them."""

    quantised: Quantised
    sample_rows: Step
    build_histograms: Step
    find_splits: Step


class CpuTreeBackend:
    """`n_growers` of these share the memory that is allowed for histograms."""

    def __init__(self, spec: TreeSpec, table: Table, team: Team, n_growers: int) -> None:
        self.team, self._spec, self._table = team, spec, table
        self.features, self.is_brief = table.panels.features, tuning.is_brief(spec, table.bins)
        self.tuning = tuning.tune(spec, table.panels, team.size, n_growers)
        self._partition = allocate_partition(spec, team.size)
        self._slices = allocate_slices(spec, table.panels, self.tuning, team.size)
        self.leaves = self._partition.spare  # which is idle once the tree has grown
        n_shards, n_slots = len(self._partition.bounds), self.tuning.n_slots
        n_slots += self._slices.plan["per_step"] if n_slots else 0
        self.sums = Sums(
            largest=table.largest,
            root=aligned_zeros((n_shards, round_up(spec.n_lanes, 16)), np.float64),
            root_rows=np.zeros(n_shards, np.int64),
            histograms=aligned_zeros((n_slots, spec.n_lanes, table.panels.n_cells), np.float64),
            leaves=allocate_shares(spec, team.size),
        )
        self._by_precision: dict[bool, _Histograms] = {}
        self._moves: tuple[Step, Step] | None = None

    def bind(
        self, tree: GrowingTree, requests: Requests, grown: GrownTree, scores: slice, narrow: bool
    ) -> RowSteps:
        """What does not depend on the scores is bound once, for all of them."""
        if self._moves is None:
            routes = (grown.n_leaves, grown.routes, grown.level_sets)
            route = router(self._table.bins, *routes, self.leaves, self.team)
            self._moves = self._bind_partition(tree), route
        if narrow not in self._by_precision:
            self._by_precision[narrow] = self._bind_histograms(tree, requests, narrow)
        (partition, route), shared = self._moves, self._by_precision[narrow]
        bind, statistics = self.team.bind, self._table.statistics.of_scores(scores)
        starts, own = self._partition.shard_starts, self.leaves[: self._table.bins.n_rows]
        rounding = (starts, statistics, tree.rules, tree.scales, shared.quantised)
        adding = (own, statistics, tree.scales, self.sums.leaves)
        return RowSteps(
            quantise=bind(quantise, len(starts) - 1, *rounding),
            sample_rows=shared.sample_rows,
            build_histograms=shared.build_histograms,
            find_splits=shared.find_splits,
            partition_rows=partition,
            sum_leaves=in_turn(route, bind(sum_leaves, -(-len(own) // ROWS_PER_TASK), *adding)),
        )

    def _bind_histograms(self, tree: GrowingTree, requests: Requests, narrow: bool) -> _Histograms:
        spec, team, sums, slices = self._spec, self.team, self.sums, self._slices
        panels, partition = self._table.panels, self._partition
        quantised = allocate_quantised(spec, self._table.statistics.labels, narrow)
        scratch = allocate_scratch(panels, spec.n_lanes, quantised, team.size)
        rows = (panels, partition, quantised, scratch, sums.histograms)
        sampling = (partition, tree.rules, tree.state, quantised, sums.root, sums.root_rows)
        n_builds = Counted(slices.plan, "n_listed", times=len(panels.panels))
        n_merges = Counted(slices.plan, "n_merging")
        room = allocate_search_rooms(spec, team.size)
        return _Histograms(
            quantised=quantised,
            sample_rows=team.bind(sample_rows, len(partition.bounds), *sampling),
            build_histograms=team.bind(
                cut_slices, 1, tree.state, tree.nodes, requests.listed, slices
            )
            + team.bind(build_histogram, n_builds, slices, tree.sums, *rows)
            + team.bind(merge_slices, n_merges, slices, tree.nodes, sums.histograms),
            find_splits=bind_find_splits(search_panel, tree, requests, team, *rows, *room),
        )

    def _bind_partition(self, tree: GrowingTree) -> Step:
        bins, team, partition = self._table.bins, self.team, self._partition
        nodes = (partition, tree.state, tree.nodes, tree.splitting)
        n_tasks = Counted(tree.state, "n_splitting", times=len(partition.bounds))

        def divide(columns: Array, column_of: Array) -> Step:
            job = team.bind(partition_rows, n_tasks, *nodes, columns, column_of)
            return job + team.bind(count_children, 1, *nodes)

        if isinstance(bins, DenseBins):
            return divide(bins.columns, np.arange(len(bins.columns), dtype=np.uint32))
        columns = empty_columns(MOST_SPLITTING, bins.n_rows, bins.bins.dtype)
        column_of = np.zeros(len(bins.zero_bins), np.uint32)

        def load_columns() -> None:
            """Make dense copies of the features that this step splits on."""
            features = np.unique(tree.nodes["feature"][tree.splitting[: tree.state["n_splitting"]]])
            column_of[features] = np.arange(len(features))
            team.run(densify, len(features), bins, features.astype(np.uint32), 0, columns)

        return in_turn(load_columns, divide(columns, column_of))
