"""Find the columns that say the same of every row, so that a model can tell its user."""

import numpy as np

from stagewise.data.table import Piece, SparseTable, Table
from stagewise.runtime.arrays import Array

_FIRST_ROWS, _MOST_CELLS = 32, 2**22  # that are compared at once


def constant_columns(table: Table, first: Piece) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The columns of one value throughout, and those of none. `first` starts with the first row.

    A sparse table is expected to have very many, and lists none.
    """
    if isinstance(first, SparseTable):
        return (), ()
    first_row = first.take(np.zeros(1, np.intp)).matrix()[0]
    varies = np.zeros(table.n_features, bool)
    for _, piece in table.pieces():
        _mark_varying(piece, first_row, varies)
        if varies.all():
            break
    same, missing = ~table.global_rows.network.allreduce_max(varies), np.isnan(first_row)
    constant, empty = np.flatnonzero(same & ~missing), np.flatnonzero(same & missing)
    return tuple(constant.tolist()), tuple(empty.tolist())


def _mark_varying(piece: Piece, first_row: Array, varies: Array) -> None:
    """Most columns vary within a few rows, so ever more rows are read of ever fewer columns."""
    start, size = 0, _FIRST_ROWS
    while start < piece.n_rows and len(left := np.flatnonzero(~varies)):
        values = piece.block(left, slice(start, min(start + size, piece.n_rows)))
        expected = first_row[left, None]
        same = (values == expected) | (np.isnan(values) & np.isnan(expected))
        varies[left] = ~same.all(axis=1)
        start, size = start + size, min(8 * size, _MOST_CELLS // len(left) + 1)
