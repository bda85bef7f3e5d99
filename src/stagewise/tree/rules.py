"""What a tree may look like, and how its splits are scored."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from stagewise.runtime.arrays import record_type

MAX_LEAVES = 2**20


class Criterion(IntEnum):
    SQUARES = 0  # Σ G² / (H + λ): Newton gain, least squares or Gini, by what G and H hold
    ERROR = 1  # the weight of the heaviest class
    EXPONENTIAL = 2  # -2 √(W₊ W₋)


@dataclass(frozen=True)
class TreeRules:
    criterion: Criterion = Criterion.SQUARES
    max_depth: int | None = None
    max_leaves: int | None = None  # a limit makes growth best-first
    min_samples_leaf: float = 1
    min_hessian: float = 0.0
    l2: float = 0.0
    subsample: float = 1.0
    max_features: int | None = None  # drawn anew for each node
    seed: int = 0


# The rules as compiled code reads them, for one tree. Sums and their limits are in quanta.
TERMS = record_type(
    criterion=np.int64,
    class_weights=np.bool_,  # the residual lanes hold weights, and an impure node always splits
    first_residual=np.int64,  # lane 0 is the Hessian; lane 1 is the count, if this is 2
    n_lanes=np.int64,
    min_hessian=np.float64,
    min_count=np.float64,
    l2=np.float64,
    max_depth=np.int64,
    max_leaves=np.int64,  # 0 for no limit
    max_features=np.int64,
    key=np.int64,  # seeds this tree's random choices
    direct_rows=np.int64,  # a node this small is searched straight from its rows
    slice_rows=np.int64,  # a thread takes no fewer of a node's rows than this
    n_slices=np.int64,  # how many shares a step's rows are cut into
    n_large=np.int64,  # how many nodes with histograms a step may expand
)
