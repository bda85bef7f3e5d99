"""The `TreeBackend` for the processor: each step of `grow`, bound to the task that does it."""

from typing import NamedTuple

import numpy as np

from stagewise.backends.cpu import tuning
from stagewise.backends.cpu.histogram import Workspace, allocate_scratch, build_histogram
from stagewise.backends.cpu.leaves import ROWS_PER_TASK, allocate_shares, sum_leaves
from stagewise.backends.cpu.panels import Panels
from stagewise.backends.cpu.partition import (
    allocate_partition,
    count_children,
    partition_rows,
    sample_rows,
)
from stagewise.backends.cpu.quantising import Quantised, Statistics, allocate_quantised, quantise
from stagewise.backends.cpu.search import allocate_filled, search_panel
from stagewise.backends.cpu.slices import allocate_slices, cut_slices, merge_slices
from stagewise.data.bins import Bins, DenseBins, densify, empty_columns
from stagewise.model.routing import router
from stagewise.runtime.arrays import THREAD_GAP, Array, aligned_zeros, round_up
from stagewise.runtime.jobs import Counted, Step, in_turn
from stagewise.runtime.team import Team
from stagewise.tree.backend import RowSteps, Sums
from stagewise.tree.grown import GrownTree
from stagewise.tree.nodes import MOST_SPLITTING, GrowingTree, Requests
from stagewise.tree.search import allocate_search
from stagewise.tree.spec import TreeSpec
from stagewise.tree.ties import bind_find_splits


class TreeInputs(NamedTuple):
    """What the growers of a run share."""

    bins: Bins  # by feature, to partition and route rows
    panels: Panels  # by row, to build histograms
    statistics: Statistics
    largest: Array  # as in `Sums`


class _Histograms(NamedTuple):
    """The statistics in one precision, and the steps that read them."""

    lanes: Quantised
    sample_rows: Step
    build_histograms: Step
    find_splits: Step


class CpuTreeBackend:
    """`n_growers` of these share the memory that is allowed for histograms."""

    def __init__(self, spec: TreeSpec, inputs: TreeInputs, team: Team, n_growers: int) -> None:
        self.team, self._spec, self._inputs = team, spec, inputs
        self.features, self.is_brief = inputs.panels.features, tuning.is_brief(spec, inputs.bins)
        self.tuning = tuning.tune(spec, inputs.panels, team.size, n_growers)
        self._partition = allocate_partition(spec, team.size)
        self._slices = allocate_slices(spec, inputs.panels, self.tuning, team.size)
        self.leaves = self._partition.spare  # which is idle once the tree has grown
        n_shards, n_slots = len(self._partition.bounds), self.tuning.n_slots
        n_slots += self._slices.plan["per_step"] if n_slots else 0
        self.sums = Sums(
            largest=inputs.largest,
            root=aligned_zeros((n_shards, round_up(spec.n_lanes, THREAD_GAP)), np.float64),
            root_rows=np.zeros(n_shards, np.int64),
            histograms=aligned_zeros((n_slots, spec.n_lanes, inputs.panels.n_cells), np.float64),
            leaves=allocate_shares(spec, team.size),
        )
        self._by_precision: dict[bool, _Histograms] = {}
        self._moves: tuple[Step, Step] | None = None

    def bind(
        self, tree: GrowingTree, requests: Requests, grown: GrownTree, scores: slice, narrow: bool
    ) -> RowSteps:
        """What does not depend on the scores is bound once, for all of them."""
        team, bins, leaves = self.team, self._inputs.bins, self.leaves
        if self._moves is None:
            route = router(bins, grown.n_leaves, grown.routes, grown.level_sets, leaves, team)
            self._moves = self._bind_partition(tree), route
        if narrow not in self._by_precision:
            self._by_precision[narrow] = self._bind_histograms(tree, requests, narrow)
        (partition, route), shared = self._moves, self._by_precision[narrow]
        statistics, starts = self._inputs.statistics.of_scores(scores), self._partition.shard_starts
        n_tasks, leaves = -(-bins.n_rows // ROWS_PER_TASK), leaves[: bins.n_rows]
        add = team.bind(sum_leaves, n_tasks, leaves, statistics, tree.scales, self.sums.leaves)
        return RowSteps(
            quantise=team.bind(quantise, len(starts) - 1, starts, statistics, tree, shared.lanes),
            sample_rows=shared.sample_rows,
            build_histograms=shared.build_histograms,
            find_splits=shared.find_splits,
            partition_rows=partition,
            sum_leaves=in_turn(route, add),
        )

    def _bind_histograms(self, tree: GrowingTree, requests: Requests, narrow: bool) -> _Histograms:
        spec, team, sums, slices = self._spec, self.team, self.sums, self._slices
        panels, partition = self._inputs.panels, self._partition
        lanes = allocate_quantised(spec, self._inputs.statistics.labels, narrow)
        scratch = allocate_scratch(panels, spec.n_lanes, lanes, team.size)
        # A cluster adds up whole histograms, so none of them may be stale.
        wanted = requests.drawn if spec.network.is_local else np.ones_like(requests.drawn)
        space = Workspace(panels, partition, lanes, scratch, wanted, sums.histograms)
        most_bins = int(spec.n_bins.max(initial=0))
        filled = allocate_filled(most_bins, spec.n_lanes, team.size)
        room = allocate_search(most_bins, spec.n_lanes, team.size)
        n_builds = Counted(slices.plan, "n_listed", times=len(panels.listed))
        n_merges = Counted(slices.plan, "n_merging")
        build = team.bind(cut_slices, 1, tree.state, tree.nodes, requests.listed, slices)
        if self.tuning.n_slots:  # or else no node is large, and these need not be compiled
            build += team.bind(build_histogram, n_builds, slices, tree.sums, space)
            build += team.bind(merge_slices, n_merges, slices, tree.nodes, sums.histograms)
        sample = team.bind(sample_rows, len(partition.bounds), partition, tree, lanes, sums)
        find_splits = bind_find_splits(search_panel, tree, requests, team, space, filled, room)
        return _Histograms(lanes, sample, build, find_splits)

    def _bind_partition(self, tree: GrowingTree) -> Step:
        bins, team, partition = self._inputs.bins, self.team, self._partition
        n_tasks = Counted(tree.state, "n_splitting", times=len(partition.bounds))

        def divide(columns: Array, places: Array) -> Step:
            job = team.bind(partition_rows, n_tasks, partition, tree, columns, places)
            return job + team.bind(count_children, 1, partition, tree)

        if isinstance(bins, DenseBins):
            return divide(bins.columns, np.arange(len(bins.columns), dtype=np.uint32))
        columns = empty_columns(MOST_SPLITTING, bins.n_rows, bins.bins.dtype)
        places = np.zeros(len(bins.zero_bins), np.uint32)

        def load_columns() -> None:
            """Make dense copies of the features that this step splits on."""
            features = np.unique(tree.nodes["feature"][tree.splitting[: tree.state["n_splitting"]]])
            places[features] = np.arange(len(features))
            team.run(densify, len(features), bins, features.astype(np.uint32), 0, columns)

        return in_turn(load_columns, divide(columns, places))
