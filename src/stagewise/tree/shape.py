"""A grown tree, laid out as the model stores it, with the sums of its leaves."""

from typing import NamedTuple

import numpy as np

from stagewise.model.forest import NO_SETS, SPLIT, Tree
from stagewise.model.routing import ROUTE, set_route
from stagewise.runtime.arrays import Array, aligned_zeros
from stagewise.runtime.bit_sets import SET_BYTES, copy_set
from stagewise.runtime.tasks import Task
from stagewise.tree.nodes import MISSING_LEFT, MISSING_UNSEEN, Sapling
from stagewise.tree.rules import Criterion


class Shape(NamedTuple):
    """Buffers for one tree after another. The method that asked for it fills `values`."""

    n_leaves: Array  # of one element
    routes: Array
    splits: Array
    level_sets: Array  # (splits, 32); empty if no feature is split by levels
    gains: Array
    unseen: Array  # marks the splits at which no training row is missing
    gradients: Array  # (leaves, scores); or, for rows with labels, the weight of each class
    hessians: Array
    covers: Array
    values: Array

    def copy_tree(self) -> Tree:
        n = self.n_leaves.item()
        splits = np.frombuffer(self.splits[: n - 1].tobytes(), SPLIT)  # faster than field by field
        sets = self.level_sets[: n - 1][splits["by_levels"]] if len(self.level_sets) else NO_SETS
        return Tree(
            splits, self.gains[: n - 1].copy(), self.values[:n].copy(), self.covers[:n].copy(), sets
        )


def allocate_shape(most_leaves: int, n_sums: int, n_values: int, any_levels: bool) -> Shape:
    return Shape(
        n_leaves=np.ones(1, np.int64),
        routes=np.zeros(most_leaves, ROUTE),
        splits=np.zeros(most_leaves, SPLIT),
        level_sets=np.zeros((most_leaves if any_levels else 0, SET_BYTES), np.uint8),
        gains=np.zeros(most_leaves),
        unseen=np.zeros(most_leaves, np.bool_),
        gradients=aligned_zeros((most_leaves, n_sums), np.float64),
        hessians=aligned_zeros((most_leaves, n_sums), np.float64),
        covers=np.zeros(most_leaves),
        values=aligned_zeros((most_leaves, n_values), np.float64),
    )


@Task
def flatten(
    _: int,
    worker: int,
    tree: Sapling,
    all_terms: Array,
    features: Array,
    edges: Array,
    first_edges: Array,
    unsampled_gaps: Array,
    shape: Shape,
) -> None:
    """List the committed splits in preorder. Children always come after their parent.

    Where the sample had no missing value, missing values follow the larger Hessian. That is final
    for a feature marked in `unsampled_gaps`, since rows outside the sample are routed by it.
    """
    nodes, terms = tree.nodes[: tree.state[0].n_nodes], all_terms[0]
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        node.n_leaves = 1
        if node.committed:
            node.n_leaves = nodes[node.left].n_leaves + nodes[node.left + 1].n_leaves
    shape.n_leaves[0], nodes[0].first_leaf, nodes[0].position = nodes[0].n_leaves, 0, 0
    for node in nodes:
        if not node.committed:
            continue
        left, right, split = nodes[node.left], nodes[node.left + 1], shape.splits[node.position]
        left.first_leaf, right.first_leaf = node.first_leaf, node.first_leaf + left.n_leaves
        left.position, right.position = node.position + 1, node.position + left.n_leaves
        split.first, split.middle = left.first_leaf, right.first_leaf
        split.stop, split.feature = node.first_leaf + node.n_leaves, features[node.feature]
        split.threshold = edges[first_edges[node.feature] + node.bin - 1]
        unseen = node.missing == MISSING_UNSEEN
        left_larger = tree.sums[node.left, 0] >= tree.sums[node.left + 1, 0]
        split.missing_left = left_larger if unseen else node.missing == MISSING_LEFT
        shape.unseen[node.position] = unseen and not unsampled_gaps[node.feature]
        set_route(shape.routes[node.position], split, node.position, node.feature, node.bin)
        split.by_levels, shape.routes[node.position].level_set = node.by_levels, -1
        if node.by_levels:
            split.threshold, shape.routes[node.position].level_set = 0.0, node.position
            copy_set(node.left_levels, shape.level_sets[node.position])
        gain = max(node.gain, 0.0) / terms.gradient_scale
        if terms.criterion == Criterion.SQUARES:
            gain *= terms.hessian_scale / terms.gradient_scale
        shape.gains[node.position] = gain
