"""What is added to the scores from outside: an argument, a column of `X`, or both."""

from dataclasses import replace
from typing import Any

import numpy as np

from stagewise.data.cells import Kind
from stagewise.data.dataset import Dataset
from stagewise.data.schema import Schema
from stagewise.data.table import Table
from stagewise.estimators.inputs import read_numbers
from stagewise.objectives import Objective
from stagewise.runtime.arrays import Array


def read_offset(offset: Any, argument: str, n_rows: int) -> Any:
    """None, or an array of shape (rows, any)."""
    if offset is None:
        return None
    array = np.asarray(offset)
    columns = array.T if array.ndim == 2 else [np.full(n_rows, array) if array.ndim == 0 else array]
    return np.column_stack([read_numbers(column, argument, n_rows) for column in columns])


def by_score(offset: Array, objective: Objective, argument: str) -> Array:
    """The offset as it adds to (rows, scores). Except for classes, one column will do."""
    n_scores = objective.n_scores
    if objective.sums_to_zero and not offset.any():
        return np.zeros((len(offset), n_scores))
    if offset.shape[1] != n_scores and (objective.n_classes or offset.shape[1] != 1):
        raise ValueError(f"{argument} must have {n_scores} column(s), one for each score.")
    if offset.shape[1] == 1 and objective.offset_shares != 1:
        return offset * objective.offset_shares
    return offset - offset.mean(axis=1, keepdims=True) if objective.sums_to_zero else offset


def find_offset_column(column: Any, schema: Schema, objective: Objective) -> int | None:
    if column is None:
        return None
    if objective.sums_to_zero:
        raise ValueError("offset_column is one score, so more than two classes need offset=.")
    (position,) = schema.positions([column], "offset_column")
    if schema.fields[position].kind != Kind.NUMBER:
        raise ValueError(f"offset_column={column!r} must hold numbers.")
    return position


def plus_column(offset: Array | None, table: Table, column: int | None) -> Array | None:
    """The sum of `offset` and of the table's column, of which either may be None."""
    if column is None:
        return offset
    values = np.empty((table.n_rows, 1))
    for rows, piece in table.pieces():
        values[rows] = piece.block(np.array([column]), slice(None)).T
    if not np.isfinite(values).all():
        raise ValueError("The offset_column of X holds a value that is missing or infinite.")
    return values if offset is None else offset + values


def with_offsets(
    data: Dataset, validation: Dataset | None, column: int | None, objective: Objective
) -> tuple[Dataset, Dataset | None]:
    """The datasets with their whole offsets, as they add to the scores."""
    if validation is not None and (data.offset is None) != (validation.offset is None):
        raise ValueError("offset and offset_val must be given together when X_val is given.")

    def shaped(rows: Dataset, argument: str) -> Dataset:
        offset = plus_column(rows.offset, rows.table, column)
        if offset is None:
            return rows
        return replace(rows, offset=by_score(offset, objective, argument))

    return shaped(data, "offset"), validation and shaped(validation, "offset_val")
