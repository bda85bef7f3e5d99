"""The players among whom SHAP shares out a score, and the columns that each stands for.

The features of one column are one player. A pair of columns is a player of its own, and so is a
combination of categories.
"""

from typing import NamedTuple, Self

import numpy as np

from stagewise.data.features import Features
from stagewise.model.forest import Forest
from stagewise.runtime.arrays import Array


class Players(NamedTuple):
    """Those that a forest splits on. The single columns come first."""

    by_split: Array
    singles: Array  # their columns
    joint: list[tuple[int, ...]]  # the columns of each further player
    # By player, the place among `measured_pairs`. Any other's columns have equal shares.
    pair_numbers: dict[int, int]

    @classmethod
    def of(cls, features: Features, forest: Forest) -> Self:
        first, second = features.sources.T
        players = np.where(first == second, first, np.arange(len(first)))
        for extractor, own in zip(features.extractors, features.extracted, strict=True):
            if len(extractor.columns) > 1:
                players[features.n_columns :][own] = features.n_columns + own.start
        players, by_split = np.unique(players[forest.splits["feature"]], return_inverse=True)
        is_single = players < features.n_columns
        is_pair = (first[players] != second[players]) & bool(len(features.quantiles))
        return cls(
            by_split,
            players[is_single],
            [features.columns_of(feature) for feature in players[~is_single].tolist()],
            {player: at for at, player in enumerate(np.flatnonzero(is_pair).tolist())},
        )

    @property
    def size(self) -> int:
        return len(self.singles) + len(self.joint)

    @property
    def members(self) -> Array:
        """The columns of each player in turn."""
        return np.concatenate([self.singles, *self.joint])

    def each_joint(self) -> "enumerate[tuple[int, ...]]":
        """Each player of several columns, with those columns."""
        return enumerate(self.joint, len(self.singles))
