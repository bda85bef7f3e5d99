"""Columns whose cells are lists of numbers of one length, and linear functions of them."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stagewise.data.cells import CellError, is_missing
from stagewise.data.table import DenseTable
from stagewise.runtime.arrays import Array

_LONGEST = 8192
_ROWS_AT_ONCE = 4096
_WRITTEN = re.compile(r"\[ *(-?\d+\.\d*(e[-+]?\d+)?[,\s]+){3}[-+\d.e,\s]+\]")


def is_vector(cell: Any) -> bool:
    return isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim > 0)


def are_written_vectors(levels: Sequence[str]) -> bool:
    """Whether they look like "[0.12, -0.5, …]", as an embedding does in a CSV file."""
    return len(levels) > 1 and all(_WRITTEN.fullmatch(each) for each in levels[-8:])


def common_length(lengths: frozenset[int]) -> int:
    if len(lengths) > 1:
        raise CellError(
            f"it holds lists of {min(lengths)} and of {max(lengths)} items, but an embedding has "
            "one length. Join a list of words or tags into a string"
        )
    (length,) = lengths
    if not 0 < length <= _LONGEST:
        raise CellError(f"an embedding must have 1 to {_LONGEST:,} numbers, and not {length:,}")
    return length


def as_vectors(cells: Sequence[Any], length: int) -> Array:
    """float32 (cells + 1, length). A missing cell is NaN, and so is the last row, for code -1."""
    vectors = np.full((len(cells) + 1, length), np.nan, np.float32)
    for vector, cell in zip(vectors, cells, strict=False):
        if is_vector(cell) or not is_missing(cell):
            try:
                numbers = np.asarray(cell, np.float32)
            except (ValueError, TypeError):
                numbers = None
            if numbers is None or numbers.shape != (length,):
                raise CellError(f"it holds {cell!r:.60}, which is not a list of {length} numbers")
            vector[:] = numbers
    vectors[~np.isfinite(vectors).all(axis=1)] = np.nan
    return vectors


class Projection(NamedTuple):
    """Its features are `(vector - centre) @ weights`."""

    columns: tuple[int]
    centre: Array  # float32 (length)
    weights: Array  # float32 (length, features)

    @property
    def n_features(self) -> int:
        return self.weights.shape[1]

    def features_of(self, table: DenseTable) -> Array:
        """(rows, features). BLAS would sum in another order for a row alone than in a batch."""
        column = table.cells_of(self.columns[0])
        weights = np.ascontiguousarray(self.weights.T, np.float64)
        features = np.empty((table.n_rows, self.n_features), np.float32)
        for start in range(0, table.n_rows, _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            centred = np.subtract(column.cells[column.codes[rows]], self.centre, dtype=np.float64)
            features[rows] = np.einsum("ij,kj->ik", centred, weights)
        return features
