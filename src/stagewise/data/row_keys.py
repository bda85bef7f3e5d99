"""A hash of each row, the same in a dense and in a sparse table."""

import numpy as np

from stagewise.data.table import Piece, SparseTable, Table
from stagewise.runtime.arrays import Array
from stagewise.runtime.jit import helper, kernel
from stagewise.runtime.scalars import mix

_VALUES_PER_READ = 2**20


def row_keys(table: Table, compared: Array) -> Array:
    """Of the columns that `compared` marks, in [0, 2⁶³)."""
    keys = np.zeros(table.n_rows, np.int64)
    for rows, piece in table.pieces():
        _hash_rows(piece, compared, keys[rows])
    return keys


def _hash_rows(table: Piece, compared: Array, keys: Array) -> None:
    if isinstance(table, SparseTable):
        csr = table.csr
        indices = (csr.indptr.astype(np.int64), csr.indices.astype(np.int64))
        _hash_entries(*indices, csr.data.astype(np.float64), compared, keys)
        return
    for first, part in zip(table.part_starts.tolist(), table.parts, strict=False):
        step = -(-_VALUES_PER_READ // part.shape[1])
        for start in range(0, table.n_rows, step):
            values = np.array(table.read(part, slice(start, start + step)), np.float64, order="C")
            _hash_values(values, first, compared, keys[start:])


@helper
def _with_cell(key: int, column: int, value: float) -> int:
    """Zeros add nothing. A fraction counts as a float32, which one copy may have passed through."""
    if value == 0:
        return key
    value = value if value == np.floor(value) else np.float64(np.float32(value))
    bits = np.float64(value if value == value else np.nan).view(np.int64)
    return mix(key + column, int(bits))


@kernel
def _hash_values(values: Array, first: int, compared: Array, keys: Array) -> None:
    for row in range(len(values)):
        for at in range(values.shape[1]):
            if compared[first + at]:
                keys[row] = _with_cell(keys[row], first + at, values[row, at])


@kernel
def _hash_entries(
    starts: Array, columns: Array, values: Array, compared: Array, keys: Array
) -> None:
    for row in range(len(keys)):
        for entry in range(starts[row], starts[row + 1]):
            if compared[columns[entry]]:
                keys[row] = _with_cell(keys[row], columns[entry], values[entry])
