"""What all the trees of a run have in common.

A row's statistics, and a node's sums of them, lie in lanes: the Hessian; then a count, if
`min_samples_leaf` needs one; then a gradient for each score that the tree serves. In AdaBoost the
Hessian is the row's weight w, and the gradient lanes hold the weight of each class. Two classes
share one lane, with the gradient -y·w.
"""

import numpy as np

from stagewise.data.binning import Binning
from stagewise.data.dataset import Dataset
from stagewise.runtime.arrays import Array, record_type
from stagewise.runtime.jobs import new_record
from stagewise.tree.rules import MAX_LEAVES, Constraints, TreeRules

HESSIAN, COUNT = 0, 1  # lanes

# `TreeRules` as compiled code reads them, and the lanes.
RULES = record_type(
    criterion=np.int64,
    cuts=np.int64,
    max_depth=np.int64,
    max_leaves=np.int64,  # 0 for no limit
    tree_features=np.int64,
    max_features=np.int64,
    trees_per_round=np.int64,
    favoured_share=np.float64,
    seed=np.int64,
    subsample=np.float64,
    min_hessian=np.float64,
    min_count=np.float64,
    l1=np.float64,
    l2=np.float64,
    min_gain=np.float64,
    class_weights=np.bool_,  # the lanes are AdaBoost's, and an impure node always splits
    has_count=np.bool_,
    first_gradient=np.int64,  # its lane
    n_lanes=np.int64,
    largest_count=np.float64,  # that a row adds to its leaf's cover
    split_weight=np.float64,  # if splits are by weight, that of the heaviest row; otherwise 0
    sum_bits=np.int64,  # a sum over all rows needs this many bits more than its terms
)
# A feature as the search reads it.
FEATURE = record_type(
    index=np.int64,  # among the binned features
    n_bins=np.int64,  # with bin 0, that of missing values
    direction=np.int64,  # of its monotonic constraint
    by_levels=np.bool_,
    cell=np.int64,  # where its bins start in a node's histogram
    scratch_cell=np.int64,  # and in a back end's scratch histogram, if it has one
    common_bin=np.int64,  # the bin that such a back end recovers by subtraction, or -1
)


class TreeSpec:
    """Each tree serves `width` of the `n_scores` scores of `data`."""

    def __init__(
        self,
        rules: TreeRules,
        constraints: Constraints,
        binning: Binning,
        data: Dataset,
        has_missing: Array,
        *,
        n_scores: int,
        width: int,
        class_weights: bool = False,
    ) -> None:
        self.rules, self.constraints, self.binning = rules, constraints, binning
        self.global_rows, self.network = data.global_rows, data.network
        self.n_rows, self.queries = data.total_rows, data.target.queries
        self.n_scores, self.width, self.class_weights = n_scores, width, class_weights
        self.has_missing, self.n_bins = has_missing, binning.n_edges + 1  # (feature)
        self.varies = (self.n_bins > 2) | has_missing  # (feature): only these are searched
        self.first_gradient = 2 if rules.min_samples_leaf > 1 else 1
        self.n_lanes = self.first_gradient + width
        self.most_leaves = rules.most_leaves(self.n_rows)
        # A best-first tree needs room for the nodes that are split ahead of their turn.
        self.most_nodes = 2 * self.most_leaves + 4 * min(rules.max_leaves or 0, self.n_rows) + 2
        self.n_leaf_sums = max(width, 2) if class_weights else width
        by_score = np.bincount(constraints.scores[self.varies] + 1, minlength=2)
        n_features = int(by_score[0] + by_score[1:].max())  # that one tree may split on
        self.record = new_record(
            RULES,
            criterion=rules.criterion,
            cuts=rules.cuts,
            max_depth=min(rules.max_depth or MAX_LEAVES, MAX_LEAVES),
            max_leaves=min(rules.max_leaves or 0, self.n_rows),
            tree_features=rules.n_for_tree(n_features),
            max_features=rules.n_drawn(n_features),
            trees_per_round=n_scores // width,
            favoured_share=rules.favoured_share,
            seed=rules.seed,
            subsample=rules.subsample,
            min_hessian=rules.min_hessian,
            min_count=rules.min_samples_leaf,
            l1=rules.l1,
            l2=rules.l2,
            min_gain=rules.min_gain,
            class_weights=class_weights,
            has_count=self.first_gradient == 2,
            first_gradient=self.first_gradient,
            n_lanes=self.n_lanes,
            largest_count=max(self._largest(data.counts), 1.0),
            split_weight=self._largest(data.weights) if rules.splits_by_weight else 0.0,
            sum_bits=self.n_rows.bit_length(),
        )

    @property
    def searched_share(self) -> float:
        """About what share of the features a node searches."""
        favoured = self.constraints.favoured
        n_features = max(len(favoured), 1)
        n_searched = self.rules.n_drawn(n_features) + self.rules.favoured_share * favoured.sum()
        return min(n_searched / n_features, 1)

    def describe(self, order: Array) -> Array:
        """The features in `order` as `FEATURE` records, with their cells adjoining."""
        features = np.zeros(len(order), FEATURE)
        features["index"], features["n_bins"] = order, self.n_bins[order]
        features["direction"] = self.constraints.directions[order]
        features["by_levels"] = self.constraints.by_levels[order]
        features["cell"] = np.cumsum(features["n_bins"]) - features["n_bins"]
        return features

    def _largest(self, weights: Array | None) -> float:
        return 1.0 if weights is None else self.network.allreduce_max(weights.max(initial=0))
