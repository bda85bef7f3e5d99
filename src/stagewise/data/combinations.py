"""Two or three categories taken as one, whose levels are known by their counts and mean targets."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stagewise.data.table import DenseTable
from stagewise.runtime.arrays import Array


class Combination(NamedTuple):
    """A row's key numbers its slots in the columns, as an index into an array of shape `sizes`."""

    columns: tuple[int, ...]
    sizes: tuple[int, ...]  # by column, the slots that it had. A later level counts as missing
    keys: Array  # int64, ascending
    values: Array  # float32 (keys + 1, features). The last row is for any other key

    @property
    def n_features(self) -> int:
        return self.values.shape[1]

    def features_of(self, table: DenseTable) -> Array:
        """(rows, features)."""
        codes = table.block(np.array(self.columns), slice(None))
        slots = np.where(codes + 1 < np.array(self.sizes)[:, None], codes + 1, 0)
        return self.values[places_among(self.keys, keys_of(slots.astype(np.int64), self.sizes))]


def fits_a_key(sizes: Sequence[int]) -> bool:
    return math.prod(sizes) < 2**62


def keys_of(slots: Sequence[Array] | Array, sizes: Sequence[int]) -> Array:
    return np.asarray(np.ravel_multi_index(tuple(slots), sizes), np.int64)


def places_among(known: Array, keys: Array) -> Array:
    """`len(known)` for a key that is not among them."""
    places = np.searchsorted(known, keys)
    return np.where(known.take(places, mode="clip") == keys, places, len(known))
