"""Grow one tree after another on the same rows."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from stagewise.data.binning import Binning
from stagewise.data.bins import Bins
from stagewise.model.forest import SPLIT
from stagewise.model.routing import find_leaves
from stagewise.runtime.arrays import Array
from stagewise.runtime.team import Team
from stagewise.tree.leaves import LeafSums, sum_leaves
from stagewise.tree.nodes import flatten
from stagewise.tree.panels import has_missing
from stagewise.tree.rules import MAX_LEAVES, Criterion, TreeRules
from stagewise.tree.statistics import (
    BLOCK_ROWS,
    NARROW_BITS,
    SCALES,
    Contributions,
    Statistics,
    quantise,
    scale_for,
)
from stagewise.tree.workspace import Lanes, Workspace

_BLURRED_SHARE = 1 / 16  # of the rows, above which narrow lanes did not do


class Shape(NamedTuple):
    """A tree that lacks only its leaf values."""

    splits: Array
    split_bins: Array
    gains: Array
    sums: LeafSums
    leaves: Array  # of the training rows, until the next tree is grown


class Grower:
    def __init__(
        self, bins: Bins, binning: Binning, rules: TreeRules, rows: Contributions, team: Team
    ) -> None:
        self._bins, self._binning, self._rules = bins, binning, rules
        self._rows, self._team = rows, team
        self._space = Workspace(bins, binning.n_edges + 1, rules, rows, team)
        self._scales = np.zeros(1, SCALES)
        self._largest_count = float(rows.counts.max(initial=1))
        self._was_wide = False
        self._routes_missing = has_missing(bins) & (rules.subsample < 1)

    def grow(self, statistics: Statistics, number: int, wide: bool = True) -> Shape:
        """Grow the fit's tree `number`. A small table always takes wide lanes."""
        self._was_wide = wide = wide or self._bins.n_rows <= BLOCK_ROWS
        lanes = self._wide if wide else self._narrow
        bits = 52 - self._bins.n_rows.bit_length() if wide else NARROW_BITS
        self._quantise(statistics, number, bits, lanes)
        self._search(lanes)
        return self._finish(statistics)

    @property
    def blurred(self) -> bool:
        """Whether narrow lanes may have hidden the last tree's splits from many of its rows."""
        tree = self._space.tree
        many = _BLURRED_SHARE * int(tree.nodes[0]["n_rows"])
        return not self._was_wide and int(tree.state[0]["blurred_rows"]) > many

    @cached_property
    def _narrow(self) -> Lanes:
        return self._space.lanes(np.int32)

    @cached_property
    def _wide(self) -> Lanes:
        return self._space.lanes(np.float64)

    def _quantise(self, statistics: Statistics, number: int, bits: int, lanes: Lanes) -> None:
        space, rules, rows, terms = self._space, self._rules, self._rows, self._space.terms[0]
        hessian = scale_for(statistics.largest_split_hessian, bits)
        count = scale_for(self._largest_count, bits)
        self._scales[0] = hessian, count, scale_for(statistics.largest_residual, bits)
        least_count = rules.min_samples_leaf if rules.min_samples_leaf > 1 else 0
        least_hessian = max(rules.min_hessian, least_count * rows.hessians_are_counts)
        terms["min_hessian"] = max(least_hessian * hessian, 1.0)
        terms["min_count"] = least_count * count
        terms["l2"] = min(rules.l2 * hessian, 1e100)
        terms["key"] = (rules.seed << 31) + number
        self._team.run(
            quantise, space.n_shards, space.sets.shard_starts, statistics.residuals,
            statistics.split_hessians, rows.counts, rows.labels, space.first_residual,
            self._scales, lanes.quantised,
        )  # fmt: skip

    def _search(self, lanes: Lanes) -> None:
        space, state = self._space, self._space.tree.state[0]
        lanes.sample(space.n_shards)
        space.plant(1)
        while True:
            space.plan(1)
            lanes.build(space.n_panels * int(state["n_slices"]))
            if state["n_merges"]:
                space.merge(self._team.size)
            lanes.search(space.n_panels * int(state["n_requests"]))
            space.advance(1)
            if state["overflowed"]:
                raise ValueError(
                    f"A tree passed the limit of {MAX_LEAVES:,} leaves: set max_depth, "
                    "max_leaf_nodes or min_samples_leaf."
                )
            if not state["n_expanded"]:
                return
            space.split_rows(int(state["n_expanded"]))

    def _finish(self, statistics: Statistics) -> Shape:
        tree, leaves = self._space.tree, self._space.sets.spare
        n_leaves, n_nodes = int(tree.state[0]["n_leaves"]), int(tree.state[0]["n_nodes"])
        splits, split_bins = np.zeros(n_leaves - 1, SPLIT), np.empty(n_leaves - 1, np.int32)
        gains, unseen = np.empty(n_leaves - 1), np.empty(n_leaves - 1, np.bool_)
        edges = (self._binning.edges, self._binning.first_edges)
        flatten(tree.nodes[:n_nodes], tree.sums, *edges, splits, split_bins, gains, unseen)
        hessian_scale, _, residual_scale = self._scales[0].item()
        gains /= residual_scale
        if self._rules.criterion == Criterion.SQUARES:
            gains *= hessian_scale / residual_scale

        find_leaves(self._bins, splits, split_bins, leaves, self._team)
        sums = sum_leaves(leaves, n_leaves, statistics, self._rows, self._largest_count, self._team)
        # A row left out of the sample may have met a split that saw no missing value.
        unseen &= ~self._routes_missing[splits["feature"]]
        _send_missing_to_heavier(splits, unseen, sums.covers)
        return Shape(splits, split_bins, gains, sums, leaves)


def _send_missing_to_heavier(splits: Array, chosen: Array, covers: Array) -> None:
    before = np.zeros(len(covers) + 1)
    np.cumsum(covers, out=before[1:])
    left_heavier = 2 * before[splits["middle"]] >= before[splits["first"]] + before[splits["stop"]]
    np.copyto(splits["missing_left"], left_heavier, where=chosen)
