"""Trees whose splits are given, so that a run only gives their leaves new values."""

from collections.abc import Iterator

import numpy as np

from stagewise.backends.interface import Growers, Rows
from stagewise.data.edges import FeatureEdges
from stagewise.model.forest import Forest
from stagewise.model.predictor import Predictor
from stagewise.runtime.arrays import Array
from stagewise.tree.grower import Grower, Moments
from stagewise.tree.grown import GrownTree
from stagewise.tree.spec import TreeSpec


class OldTrees:
    """One run's trees, which it takes in turn where it would have grown its own.

    A new value keeps the share `decay_rate` of the old. Gains and covers stay, since they tell of
    the rows that chose the splits.
    """

    def __init__(self, forest: Forest, decay_rate: float) -> None:
        self._forest, self.decay_rate = forest, decay_rate
        binning, self._routes = Predictor(forest).binned
        by_feature = np.split(binning.edges, binning.first_edges[1:])
        # The rows must have these bins, which end at the trees' thresholds.
        self.edges = dict(
            zip(binning.features.tolist(), map(FeatureEdges, by_feature), strict=False)
        )

    def growers(self, training: Rows, spec: TreeSpec) -> Growers:
        """Their trees have room for ours, however few the rows are."""
        spec.most_leaves = int(np.diff(self._forest.first_leaves).max(initial=1))
        return _Placing(self, training.growers(spec).by_score)

    def baseline(self, new: Array) -> Array:
        return self._blend(self._forest.baseline, new)

    def place(self, number: int, grower: Grower, first_score: int) -> None:
        """Put that tree in the grower's, with the sums of the new rows in its leaves."""
        self._placed = old = self._forest.tree(number)
        tree, n_splits = grower.tree, len(old.splits)
        tree.n_leaves[0], tree.splits[:n_splits] = n_splits + 1, old.splits
        tree.gains[:n_splits], tree.unseen[:n_splits] = old.gains, False
        tree.routes[:n_splits] = self._routes[self._forest.starts[number] :][:n_splits]
        by_levels = np.flatnonzero(old.splits["by_levels"])
        tree.routes["level_set"][by_levels], tree.level_sets[by_levels] = by_levels, old.level_sets
        grower.sum_leaves(first_score, narrow=False)
        self._is_empty = tree.covers[: n_splits + 1, None] == 0
        tree.covers[: n_splits + 1] = old.covers

    def blend_values(self, tree: GrownTree) -> None:
        """Of the tree last placed. A leaf that no new row reaches keeps its value."""
        old = self._placed.values
        new = np.where(self._is_empty, old, tree.values[: len(old)])
        tree.values[: len(old)] = np.where(self._is_empty, old, self._blend(old, new))

    def fill_beliefs(self, beliefs: Array) -> Array:
        """AdaBoost's (leaves, classes), where a leaf without rows still prefers its old class."""
        old = self._placed.values
        by_class = np.c_[-old, old] if old.shape[1] == 1 else old
        return np.where(self._is_empty, np.exp(by_class - by_class.max(axis=1)[:, None]), beliefs)

    def _blend(self, old: Array, new: Array) -> Array:
        return self.decay_rate * old + (1 - self.decay_rate) * new


class _Placing:
    """`Growers` that grow nothing."""

    def __init__(self, trees: OldTrees, by_score: dict[int, Grower]) -> None:
        self._trees, self.by_score = trees, by_score

    def grow_round(self, number: int, narrow: bool, moments: Moments) -> Iterator[int]:
        for first, grower in self.by_score.items():
            self._trees.place(number + first, grower, first)
            yield first
