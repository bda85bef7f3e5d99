"""A finished tree, laid out as the model stores it, with the sums of its leaves."""

from typing import NamedTuple

import numpy as np

from stagewise.model.forest import NO_SETS, SPLIT, Tree
from stagewise.model.routing import ROUTE, set_route
from stagewise.runtime.arrays import Array, Record, aligned_zeros
from stagewise.runtime.bit_sets import SET_BYTES, copy_set
from stagewise.runtime.jit import helper
from stagewise.runtime.tasks import Task
from stagewise.tree.nodes import MISSING_LEFT, MISSING_UNSEEN, GrowingTree
from stagewise.tree.rules import Criterion
from stagewise.tree.spec import HESSIAN, TreeSpec

LEAF_GRADIENT, LEAF_HESSIAN, LEAF_COUNT = 0, 1, 2  # along the last axis of `Sums.leaves`


class GrownTree(NamedTuple):
    """Room for one tree after another. Whoever asked for the tree fills `values`."""

    n_leaves: Array  # of one element
    splits: Array  # (split) of SPLIT, in preorder
    routes: Array  # (split) of ROUTE: the same in terms of bins
    level_sets: Array  # (split, SET_BYTES); empty if no feature is split by levels
    gains: Array  # (split)
    unseen: Array  # (split): whether no training row there is missing
    gradients: Array  # (leaf, score); in AdaBoost (leaf, class), with the weight of each class
    hessians: Array  # (leaf, score)
    covers: Array  # (leaf): the sum of the sample weights
    covers_before: Array  # (leaf + 1): that of all leaves to its left, in quanta
    values: Array  # (leaf, score)

    def to_tree(self) -> Tree:
        """A copy of the tree that it now holds, as the model keeps it."""
        n = self.n_leaves.item()
        splits = np.frombuffer(self.splits[: n - 1].tobytes(), SPLIT)  # faster than field by field
        sets = self.level_sets[: n - 1][splits["by_levels"]] if len(self.level_sets) else NO_SETS
        return Tree(
            splits, self.gains[: n - 1].copy(), self.values[:n].copy(), self.covers[:n].copy(), sets
        )


class Thresholds(NamedTuple):
    """What a binned feature and its bins stand for in the model."""

    features: Array  # (binned feature): its number in the model
    edges: Array  # those of all features, end to end
    first_edges: Array  # (binned feature)
    unsampled_gaps: Array  # (binned feature): whether a row outside the sample may be missing


def allocate_grown(spec: TreeSpec) -> GrownTree:
    size, any_levels = spec.most_leaves, spec.constraints.by_levels.any()
    return GrownTree(
        n_leaves=np.ones(1, np.int64),
        splits=np.zeros(size, SPLIT),
        routes=np.zeros(size, ROUTE),
        level_sets=np.zeros((size if any_levels else 0, SET_BYTES), np.uint8),
        gains=np.zeros(size),
        unseen=np.zeros(size, np.bool_),
        gradients=aligned_zeros((size, spec.n_leaf_sums), np.float64),
        hessians=aligned_zeros((size, spec.n_leaf_sums), np.float64),
        covers=np.zeros(size),
        covers_before=np.zeros(size + 1, np.int64),
        values=aligned_zeros((size, spec.width), np.float64),
    )


def thresholds_of(spec: TreeSpec) -> Thresholds:
    binning, gaps = spec.binning, spec.has_missing & (spec.rules.subsample < 1)
    return Thresholds(binning.features, binning.edges, binning.first_edges, gaps)


@Task
def flatten(
    _: int, worker: int, tree: GrowingTree, thresholds: Thresholds, grown: GrownTree
) -> None:
    """List the committed splits in preorder. Among the nodes, children come after their parent."""
    nodes = tree.nodes[: tree.state.n_nodes]
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        node.n_leaves = 1
        if node.committed:
            node.n_leaves = nodes[node.left].n_leaves + nodes[node.left + 1].n_leaves
    grown.n_leaves[0], nodes[0].first_leaf, nodes[0].position = nodes[0].n_leaves, 0, 0
    for node in nodes:
        if node.committed:
            left, right = nodes[node.left], nodes[node.left + 1]
            left.first_leaf, right.first_leaf = node.first_leaf, node.first_leaf + left.n_leaves
            left.position, right.position = node.position + 1, node.position + left.n_leaves
            _write_split(tree, node, thresholds, grown)


@helper
def _write_split(tree: GrowingTree, node: Record, thresholds: Thresholds, grown: GrownTree) -> None:
    """Where the sample had no missing value, missing values follow the larger Hessian.

    That is final for a feature with unsampled gaps, since rows outside the sample are routed by it.
    """
    at, scales = node.position, tree.scales
    split, route = grown.splits[at], grown.routes[at]
    split.first, split.middle = node.first_leaf, tree.nodes[node.left + 1].first_leaf
    split.stop, split.feature = node.first_leaf + node.n_leaves, thresholds.features[node.feature]
    split.threshold = thresholds.edges[thresholds.first_edges[node.feature] + node.bin - 1]
    unseen = node.missing == MISSING_UNSEEN
    left_is_larger = tree.sums[node.left, HESSIAN] >= tree.sums[node.left + 1, HESSIAN]
    split.missing_left = left_is_larger if unseen else node.missing == MISSING_LEFT
    grown.unseen[at] = unseen and not thresholds.unsampled_gaps[node.feature]
    set_route(route, split, at, node.feature, node.bin)
    split.by_levels, route.level_set = node.by_levels, -1
    if node.by_levels:
        split.threshold, route.level_set = 0.0, at
        copy_set(node.left_levels, grown.level_sets[at])
    grown.gains[at] = max(node.gain, 0.0) / scales.gradient
    if tree.rules.criterion == Criterion.SQUARES:
        grown.gains[at] *= scales.hessian / scales.gradient


@Task
def read_leaf_sums(_: int, worker: int, scales: Record, shares: Array, grown: GrownTree) -> None:
    """Take the sums out of `Sums.leaves`, and send unseen missing values to the heavier side."""
    n_leaves, before = grown.n_leaves[0], grown.covers_before
    for leaf in range(n_leaves):
        cover = 0
        for k in range(shares.shape[1]):
            grown.gradients[leaf, k] = _take(shares, k, leaf, LEAF_GRADIENT) / scales.leaf_gradient
            grown.hessians[leaf, k] = _take(shares, k, leaf, LEAF_HESSIAN) / scales.leaf_hessian
            cover += _take(shares, k, leaf, LEAF_COUNT)
        grown.covers[leaf], before[leaf + 1] = cover / scales.leaf_count, before[leaf] + cover
    for index in range(n_leaves - 1):
        if grown.unseen[index]:
            split, route = grown.splits[index], grown.routes[index]
            middle = before[split.middle]
            split.missing_left = middle - before[split.first] >= before[split.stop] - middle
            set_route(route, split, index, route.column, route.span + route.lowest)


@helper
def _take(shares: Array, score: int, leaf: int, kind: int) -> int:
    """The total of the shares, which are left at 0 for the next tree."""
    total = 0
    for share in range(len(shares)):
        total += shares[share, score, leaf, kind]
        shares[share, score, leaf, kind] = 0
    return total
