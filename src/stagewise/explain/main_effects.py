"""What a forest is expected to score when only one feature of a row is known.

As in TreeSHAP, a row follows the splits on that feature, and divides by training weight at all
others. Each split on it then moves the rows that can reach it from the node's mean to a child's.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from stagewise.model.forest import Forest
from stagewise.runtime.arrays import Array


class Steps(NamedTuple):
    """Step functions of one feature, side by side."""

    edges: Array  # the forest's thresholds on it, and infinity
    heights: Array  # (edges + 1, functions): up to each edge, and then for a missing value

    @classmethod
    def flat(cls, thresholds: Array, n_functions: int) -> Self:
        edges = np.union1d(thresholds, [np.inf])
        return cls(edges, np.zeros((len(edges) + 1, n_functions)))

    def slots(self, values: Array) -> Array:
        return np.searchsorted(self.edges, values)


class _Reach(NamedTuple):
    """For each split, the rows that the splits above it on its own feature let through."""

    above: Array  # their values are above this, or it is NaN
    at_most: Array
    missing: Array
    share: Array  # of the training weight, at those splits


def main_effects(forest: Forest, features: Sequence[int]) -> list[Steps]:
    """The change in each score, for features that have splits at thresholds."""
    chosen = np.flatnonzero(np.isin(forest.splits["feature"], features))
    splits, trees = forest.splits[chosen], np.searchsorted(forest.starts, chosen, "right") - 1
    first_leaves = forest.starts[:-1] + np.arange(forest.n_trees)
    bounds = first_leaves[trees, None] + np.c_[splits["first"], splits["middle"], splits["stop"]]
    weights = _by_side(forest.covers[:, None], bounds)
    sums = _by_side(forest.covers[:, None] * forest.values, bounds)
    node_weights = weights.sum(axis=1, keepdims=True)
    moves = sums / weights - sums.sum(axis=1, keepdims=True) / node_weights
    reach = _reach(forest, chosen, (weights / node_weights)[:, :, 0])
    tree_weights = np.add.reduceat(forest.covers, first_leaves)[trees]
    moves *= node_weights / (tree_weights * reach.share)[:, None, None]
    n_scores, width = len(forest.baseline), forest.width
    scores = (trees * width % n_scores)[:, None] + np.arange(width)

    def effect(own: Array) -> Steps:
        steps = Steps.flat(splits["threshold"][own], n_scores)
        start = np.where(np.isnan(reach.above[own]), 0, steps.slots(reach.above[own]) + 1)
        stop = np.maximum(steps.slots(reach.at_most[own]) + 1, start)
        middle = np.clip(steps.slots(splits["threshold"][own]) + 1, start, stop)
        left, right, changes = moves[own, 0], moves[own, 1], np.zeros_like(steps.heights)
        for slots, change in ((start, left), (middle, right - left), (stop, -right)):
            np.add.at(changes, (slots[:, None], scores[own]), change)
        steps.heights[:-1] = changes[:-1].cumsum(axis=0)
        if_missing = np.where(splits["missing_left"][own, None], left, right)
        if_missing[~reach.missing[own]] = 0
        np.add.at(steps.heights[-1], scores[own], if_missing)
        return steps

    return [effect(np.flatnonzero(splits["feature"] == feature)) for feature in features]


def _by_side(by_leaf: Array, bounds: Array) -> Array:
    """Sums over the leaves on each side of a split, as (splits, 2, columns)."""
    padded = np.pad(by_leaf, ((0, 1), (0, 0)))
    return np.add.reduceat(padded, bounds.ravel()).reshape(len(bounds), 3, -1)[:, :2]


def _reach(forest: Forest, chosen: Array, shares: Array) -> _Reach:
    """Climb from all chosen splits at once. `shares` has each one's share of weight by side."""
    splits, parents, count = forest.splits, parents_of(forest.splits), len(chosen)
    reach = _Reach(
        np.full(count, np.nan), np.full(count, np.inf), np.ones(count, bool), np.ones(count)
    )
    climbing, higher = np.arange(count), chosen
    while len(climbing):
        has_parent = parents[higher] >= 0
        climbing, higher = climbing[has_parent], parents[higher[has_parent]]
        same = splits["feature"][higher] == splits["feature"][chosen[climbing]]
        own, ancestors = climbing[same], splits[higher[same]]
        right = splits["first"][chosen[own]] >= ancestors["middle"]
        np.fmax.at(reach.above, own[right], ancestors["threshold"][right])
        np.fmin.at(reach.at_most, own[~right], ancestors["threshold"][~right])
        reach.missing[own] &= ancestors["missing_left"] != right
        reach.share[own] *= shares[np.searchsorted(chosen, higher[same]), right.astype(int)]
    return reach


def parents_of(splits: Array) -> Array:
    """A root has -1."""
    parents, n_left = np.full(len(splits), -1), splits["middle"] - splits["first"]
    with_left = np.flatnonzero(n_left > 1)
    with_right = np.flatnonzero(splits["stop"] - splits["middle"] > 1)
    parents[with_left + 1], parents[with_right + n_left[with_right]] = with_left, with_right
    return parents
