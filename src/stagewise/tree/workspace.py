"""Size and allocate everything that growing a tree needs, once for a whole fit."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stagewise.data.bins import Bins, DenseBins, densify, empty_columns
from stagewise.runtime.arrays import Array, aligned_zeros, round_up
from stagewise.runtime.team import Team
from stagewise.tree import frontier, histogram, partition, planning, search, statistics
from stagewise.tree.nodes import MOST_EXPANDED, allocate_sapling, allocate_work
from stagewise.tree.panels import lay_out
from stagewise.tree.rules import MAX_LEAVES, TERMS, TreeRules
from stagewise.tree.statistics import BLOCK_ROWS, Contributions, Quantised

Job = Callable[[int], None]

_KEPT_BYTES = 2**29  # for histograms that wait for their node's turn
_STEP_BYTES_PER_THREAD = 2**19  # of histograms, so that a step's stay in the cache
_SLICES_PER_THREAD = 4
_DIRECT_ROWS_PER_BIN = 0.6  # up to here, a pass over the rows costs less than one over the bins


class Lanes(NamedTuple):
    """The statistics in one precision, and the jobs that read them."""

    quantised: Quantised
    sample: Job
    build: Job
    search: Job


class Workspace:
    def __init__(
        self, bins: Bins, n_bins: Array, rules: TreeRules, rows: Contributions, team: Team
    ) -> None:
        self._bins, self._rules, self._rows, self._team = bins, rules, rows, team
        self.table = lay_out(bins, n_bins, team)
        self.terms = np.zeros(1, TERMS)
        counted = rules.min_samples_leaf > 1 and not rows.hessians_are_counts
        self.first_residual = 1 + counted
        self._n_lanes = self.first_residual + rows.n_residuals
        self._set_terms()

        most_leaves = min(rules.max_leaves or MAX_LEAVES, 2 ** min(rules.max_depth or 64, 64))
        most_leaves = min(most_leaves, bins.n_rows)
        n_nodes = 2 * most_leaves + 4 * int(self.terms[0]["max_leaves"]) + 2
        n_slots = self._allocate_histograms(most_leaves)
        self.tree = allocate_sapling(n_nodes, self._n_lanes, n_slots)
        self.sets = partition.allocate_row_sets(bins.n_rows, n_nodes, team.size)
        self.n_shards, self.n_panels = len(self.sets.bounds), len(self.table.panels)
        features = np.argsort(self.table.features["index"])
        n_slices = len(self._histograms) - n_slots
        self._work = allocate_work(len(features), self.n_panels, self._n_lanes, n_slices)
        self._totals = aligned_zeros((self.n_shards, round_up(self._n_lanes, 16)), np.float64)

        tree, work, terms = self.tree, self._work, self.terms
        self.plant = team.bind(frontier.plant, tree, self._totals, terms)
        self.plan = team.bind(planning.plan, tree, work, self.sets.bounds, features, terms)
        self.merge = team.bind(histogram.merge, team.size, tree, work, self._histograms)
        self.advance = team.bind(frontier.advance, tree, work, terms)
        self.split_rows = self._bind_partition()

    def lanes(self, dtype: type) -> Lanes:
        team, table, sets, tree, work = self._team, self.table, self.sets, self.tree, self._work
        values = statistics.allocate(self._bins.n_rows, self.first_residual, self._rows, dtype)
        scratch = histogram.allocate_scratch(table, self._n_lanes, values, team.size)
        desk = search.allocate_desk(table, self._n_lanes, team.size)
        subsample, rows = float(self._rules.subsample), (table, sets, values, tree)
        return Lanes(
            values,
            team.bind(partition.sample_rows, sets, self.terms, subsample, values, self._totals),
            team.bind(histogram.build, *rows, work.slices, scratch, self._histograms),
            team.bind(search.search, *rows, work, self.terms, scratch, desk, self._histograms),
        )

    def _set_terms(self) -> None:
        rules, table, terms = self._rules, self.table, self.terms[0]
        n_features = max(len(table.features), 1)
        terms["criterion"], terms["class_weights"] = rules.criterion, len(self._rows.labels) > 0
        terms["first_residual"], terms["n_lanes"] = self.first_residual, self._n_lanes
        terms["max_depth"] = min(rules.max_depth or MAX_LEAVES, MAX_LEAVES)
        terms["max_leaves"] = min(rules.max_leaves or 0, self._bins.n_rows)
        terms["max_features"] = min(rules.max_features or n_features, n_features)

        entries_per_row = max((len(table.bins) + len(table.cells)) / self._bins.n_rows, 1)
        rows_per_pass = table.features["n_bins"].sum() / entries_per_row
        searched_share = 1 if len(table.cells) else terms["max_features"] / n_features
        direct_rows = _DIRECT_ROWS_PER_BIN * rows_per_pass / math.sqrt(searched_share)
        terms["direct_rows"] = min(direct_rows, BLOCK_ROWS)
        terms["slice_rows"] = max(8 * rows_per_pass, 1024)
        n_slices = -(-_SLICES_PER_THREAD * self._team.size // max(len(table.panels), 1))
        terms["n_slices"] = n_slices if self._team.size > 1 else 1

    def _allocate_histograms(self, most_leaves: int) -> int:
        """Return the number of slots for nodes. Those for further slices follow them."""
        n_cells = round_up(int(self.table.features["n_bins"].sum()), 16) + 8
        slot_bytes = 8 * self._n_lanes * n_cells
        n_large = _STEP_BYTES_PER_THREAD * self._team.size // slot_bytes
        self.terms["n_large"] = n_large = min(max(n_large, 2), MOST_EXPANDED)
        n_slots = 2 * n_large + max(min(_KEPT_BYTES // slot_bytes, most_leaves), 2)
        shape = (n_slots + int(self.terms[0]["n_slices"]), self._n_lanes, n_cells)
        self._histograms = aligned_zeros(shape, np.float64)
        return n_slots

    def _bind_partition(self) -> Job:
        """The job that divides the rows of the given number of expanded nodes."""
        bins, tree, team = self._bins, self.tree, self._team
        if isinstance(bins, DenseBins):
            columns, column_of = bins.columns, np.arange(len(bins.columns), dtype=np.uint32)
        else:
            columns = empty_columns(MOST_EXPANDED, bins.n_rows, bins.bins.dtype)
            column_of = np.zeros(len(bins.zero_bins), np.uint32)
        nodes = (tree.nodes, tree.state, tree.expanded)
        split = team.bind(partition.split_rows, self.sets, *nodes, columns, column_of)
        n_shards = self.n_shards

        def split_rows(n_expanded: int) -> None:
            if not isinstance(bins, DenseBins):
                features = np.unique(tree.nodes["feature"][tree.expanded[:n_expanded]])
                column_of[features] = np.arange(len(features))
                team.run(densify, len(features), bins, features.astype(np.uint32), 0, columns)
            split(n_shards * n_expanded)

        return split_rows
