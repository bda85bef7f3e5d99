"""What a tree may look like, and how its splits are scored."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from stagewise.data.global_rows import GlobalRows
from stagewise.runtime.arrays import Array, record_type
from stagewise.tree.statistics import Statistics

MAX_LEAVES = 2**20


class Criterion(IntEnum):
    SQUARES = 0  # Σ G² / (H + λ): Newton gain, least squares or Gini, by what G and H hold
    ERROR = 1  # the weight of the heaviest class
    EXPONENTIAL = 2  # -2 √(W₊ W₋)


class Cuts(IntEnum):
    """Which threshold a feature offers, and where it lies among bins that the node leaves empty."""

    LOWEST = 0  # the best, at the lowest bin
    CENTRED = 1  # the best, in the middle
    RANDOM = 2  # at a random quantile of the node's Hessian, in the middle


class Constraints(NamedTuple):
    """By binned feature. Several features may derive from one column, their owner."""

    directions: Array  # +1 or -1 where the score may only rise or fall with the feature
    by_levels: Array  # marks the features whose bins have no order, and are split into sets
    favoured: Array  # marks those that each node draws apart from the rest, at `favoured_share`
    owners: Array
    groups: Array  # (group, owner): a branch stays within one group. No groups is no limit
    most_owners: int  # on a branch; 0 for no limit


@dataclass(frozen=True)
class TreeRules:
    criterion: Criterion = Criterion.SQUARES
    max_depth: int | None = None
    max_leaves: int | None = None  # a limit makes growth best-first
    min_samples_leaf: float = 1
    min_hessian: float = 0.0
    l2: float = 0.0
    subsample: float = 1.0
    max_features: float = 1.0  # a count or a share, drawn anew for each node
    favoured_share: float = 1.0
    cuts: Cuts = Cuts.LOWEST
    seed: int = 0

    def counted_by_hessian(self) -> Self:
        """The same rules without a lane of counts, for statistics whose Hessians are all 1."""
        least = self.min_samples_leaf if self.min_samples_leaf > 1 else 0
        return replace(self, min_samples_leaf=1, min_hessian=max(self.min_hessian, least))

    def n_drawn(self, n_features: int) -> int:
        share = isinstance(self.max_features, float)
        return max(min(int(self.max_features * (n_features if share else 1) + 1e-9), n_features), 1)

    def searched_share(self, favoured: Array) -> float:
        """About what share of the features a node searches."""
        n_features = max(len(favoured), 1)
        return min(
            (self.n_drawn(n_features) + self.favoured_share * favoured.sum()) / n_features, 1
        )

    def most_leaves(self, n_rows: int) -> int:
        return min(self.max_leaves or MAX_LEAVES, 2 ** min(self.max_depth or 64, 64), n_rows)

    def terms(
        self, global_rows: GlobalRows, n_features: int, n_gradients: int, statistics: Statistics
    ) -> Array:
        """The rules as one element of `TERMS`."""
        array, n_rows = np.zeros(1, TERMS), global_rows.n_rows
        terms, counted = array[0], self.min_samples_leaf > 1
        terms["criterion"], terms["class_weights"] = self.criterion, statistics.has_labels
        terms["first_gradient"], terms["n_lanes"] = 1 + counted, 1 + counted + n_gradients
        terms["max_depth"] = min(self.max_depth or MAX_LEAVES, MAX_LEAVES)
        terms["max_leaves"] = min(self.max_leaves or 0, n_rows)
        terms["max_features"], terms["cuts"] = self.n_drawn(n_features), self.cuts
        terms["favoured_share"] = self.favoured_share
        terms["seed"], terms["subsample"] = self.seed, self.subsample
        terms["unit_min_hessian"], terms["unit_l2"] = self.min_hessian, self.l2
        terms["min_count"] = self.min_samples_leaf
        terms["largest_count"] = global_rows.network.allreduce_max(statistics.counts.max(initial=1))
        terms["sum_bits"] = n_rows.bit_length()
        return array


# The rules as compiled code reads them, for one tree. Sums and their limits are in quanta.
TERMS = record_type(
    criterion=np.int64,
    cuts=np.int64,
    class_weights=np.bool_,  # the gradient lanes hold weights, and an impure node always splits
    first_gradient=np.int64,  # lane 0 is the Hessian; lane 1 is the count, if this is 2
    n_lanes=np.int64,
    hessian_scale=np.float64,  # quanta per unit
    gradient_scale=np.float64,
    leaf_scales=(np.float64, 3),  # of gradients, Hessians and counts
    min_hessian=np.float64,
    min_count=np.float64,
    l2=np.float64,
    dispersion=np.float64,  # the gain that a split made at random has on average
    max_depth=np.int64,
    max_leaves=np.int64,  # 0 for no limit
    max_features=np.int64,
    favoured_share=np.float64,
    seed=np.int64,
    subsample=np.float64,
    unit_min_hessian=np.float64,  # these two are in the units of the statistics
    unit_l2=np.float64,
    largest_count=np.float64,
    sum_bits=np.int64,  # a sum over all rows needs this many bits more than its terms
    key=np.int64,  # seeds this tree's random choices
    direct_rows=np.int64,  # a node this small is searched straight from its rows
    slice_rows=np.int64,  # a thread takes no fewer of a node's rows than this
    n_panels=np.int64,
    n_shards=np.int64,
    n_threads=np.int64,
    n_slices=np.int64,  # how many shares a step's rows are cut into
    n_large=np.int64,  # how many nodes with histograms a step may expand
)
