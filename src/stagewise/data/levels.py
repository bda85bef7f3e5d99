"""Which levels of a category a model keeps, and which rows have them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stagewise.data.dataset import Dataset
from stagewise.data.matching import MANY_LEVELS
from stagewise.data.schema import Schema
from stagewise.data.table import Piece, Table, as_dense
from stagewise.runtime.arrays import Array


def keep_seen_levels(schema: Schema, earlier: Schema | None, data: Dataset) -> Schema:
    """Number the levels by their first row, and drop those not worth keeping.

    The codes then depend on neither the levels' names nor rows that were left out. The levels of
    an `earlier` fit, which come first in `schema`, keep their codes.
    """
    if not schema.categories:
        return schema
    fields, numbers = list(schema.fields), data.global_rows.numbers()
    for column, slots in read_slots(data.table, schema.categories).items():
        n_slots = len(fields[column].levels) + 1
        counts = count_levels(slots, n_slots, data)
        first_rows = np.full(n_slots, data.total_rows)
        np.minimum.at(first_rows, slots, numbers)
        first_rows = -data.network.allreduce_max(-first_rows)
        least = 2 if np.count_nonzero(counts) > MANY_LEVELS else 1
        worth = counts[1:] >= (0 if fields[column].order else least)
        n_earlier = len(earlier.fields[column].levels) if earlier else 0
        new = n_earlier + np.flatnonzero(worth[n_earlier:])
        kept = np.r_[np.arange(n_earlier), new[np.argsort(first_rows[new + 1], kind="stable")]]
        fields[column] = fields[column].keeping(kept.tolist())
    return replace(schema, fields=tuple(fields))


def recoded(table: Table, before: Schema, after: Schema) -> Table:
    """A table that was read by one schema, as if read by another that has fewer levels."""
    new_codes = {}
    for column in before.categories:
        code_of = {level: code for code, level in enumerate(after.fields[column].levels)}
        codes = [code_of.get(level, np.nan) for level in before.fields[column].levels]
        new_codes[column] = np.array([np.nan, *codes])

    def renumber(piece: Piece, _: slice) -> Piece:
        dense = as_dense(piece)
        parts = list(dense.parts)  # a table with categories has one for each column
        for column, codes in new_codes.items():
            parts[column] = codes[_slot_of(parts[column])]
        return replace(dense, parts=tuple(parts))

    return table.changed(renumber, table.n_features) if new_codes else table


def read_slots(table: Table, columns: Sequence[int]) -> dict[int, Array]:
    """By column, each row's slot: 0 for a missing level, and otherwise its code plus 1."""
    slots = {column: np.empty(table.n_rows, np.int32) for column in columns}
    for rows, piece in table.pieces() if columns else ():
        for column in columns:
            slots[column][rows] = _slot_of(as_dense(piece).column(column))
    return slots


def count_levels(slots: Array, n_slots: int, data: Dataset) -> Array:
    """The distinct rows in each slot."""
    return np.ceil(data.global_rows.sums(slots, data.evidence, n_slots) - 1e-6)


def _slot_of(codes: Array) -> Array:
    return np.fmax(codes + 1, 0).astype(np.int32)
