"""What a tree may look like, and how its splits are scored."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple, Self

from stagewise.runtime.arrays import Array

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

    directions: Array  # (feature): +1 or -1 where the score may only rise or fall with it
    by_levels: Array  # (feature): whether its bins have no order, and are split into sets
    favoured: Array  # (feature): whether each node draws it apart, at `favoured_share`
    scores: Array  # (feature): the only score whose trees may split on it, or -1 for all
    owners: Array  # (feature)
    groups: Array  # (group, owner): a branch stays within one group. No groups is no limit
    most_owners: int  # on a branch; 0 for no limit


@dataclass(frozen=True)
class TreeRules:
    criterion: Criterion = Criterion.SQUARES
    splits_by_weight: bool = False  # the H of a split is the rows' weight: least squares
    max_depth: int | None = None
    max_leaves: int | None = None  # a limit makes growth best-first
    min_samples_leaf: float = 1
    min_hessian: float = 0.0
    l1: float = 0.0  # these three are for `Criterion.SQUARES`
    l2: float = 0.0
    min_gain: float = 0.0
    subsample: float = 1.0  # bagging: the share of the rows that choose a tree's splits
    tree_features: float = 1.0  # a count or a share, drawn anew for each tree
    max_features: float = 1.0  # the same, of those, for each node
    favoured_share: float = 1.0
    cuts: Cuts = Cuts.LOWEST
    seed: int = 0

    def counted_by_hessian(self) -> Self:
        """The same rules without a lane of counts, for rows whose Hessians are all 1."""
        least = self.min_samples_leaf if self.min_samples_leaf > 1 else 0
        return replace(self, min_samples_leaf=1, min_hessian=max(self.min_hessian, least))

    def n_for_tree(self, n_features: int) -> int:
        """How many features a tree draws."""
        return _as_count(self.tree_features, n_features)

    def n_drawn(self, n_features: int) -> int:
        """How many features a node draws."""
        return _as_count(self.max_features, self.n_for_tree(n_features))

    def most_leaves(self, n_rows: int) -> int:
        return min(self.max_leaves or MAX_LEAVES, 2 ** min(self.max_depth or 64, 64), n_rows)


def _as_count(wanted: float, n_features: int) -> int:
    count = int(wanted * n_features + 1e-9) if isinstance(wanted, float) else wanted
    return max(min(count, n_features), 1)
