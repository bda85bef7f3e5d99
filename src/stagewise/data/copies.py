"""Find the rows that are copies of each other, as after a bad join or oversampling.

A copy in the validation rows, or in another fold, rewards learning by heart. Rows that are equal by
chance are different: there, new rows will be equal to old ones too, and each is evidence.
"""

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from stagewise.data.dataset import Dataset
from stagewise.data.schema import Schema
from stagewise.data.table import Piece, SparseTable
from stagewise.runtime.arrays import Array
from stagewise.runtime.jit import helper, kernel
from stagewise.runtime.scalars import mix

_JUDGED_ROWS = 1_000_000  # a larger table is judged by a sample that keeps equal rows together
_ENTROPY_ROWS, _ENTROPY_COLUMNS = 2000, 1000
_VALUES_PER_READ = 2**20
_IDENTIFIER_SHARE = 0.9  # of the rows, that have a level of their own
_DISAGREEMENT = 0.1  # as a share of what it would be if equal rows had unrelated targets
_POSSIBLE_ROWS = 20  # for each distinct row, below which chance explains repeats
_ROWS_OF_A_CLOSED_SET = 10  # for each distinct row


def mark_copies(data: Dataset, schema: Schema) -> Dataset:
    """`data` with its `originals` and `evidence`, if it has copies."""
    compared = np.ones(len(schema.fields), bool)
    for column in schema.categories:  # a copy may have been given an identifier of its own
        compared[column] = len(schema.fields[column].levels) < _IDENTIFIER_SHARE * data.total_rows
    keys = np.zeros(data.n_rows, np.int64)
    for rows, piece in data.table.pieces():
        _hash_rows(piece, compared, keys[rows])
    by_row = (data.spread.numbers(), keys, data.target.astype(np.float64))

    def gathered(chosen: Array | slice, conclude: Callable[[Array, Array, Array], Any]) -> Any:
        own = [tuple(each[chosen] for each in by_row)]
        return data.cohort.combine(
            own,
            operator.add,
            lambda parts: conclude(*map(np.concatenate, zip(*parts, strict=True))),
        )

    share = min(_JUDGED_ROWS / data.total_rows, 1.0)
    judged = keys / 2.0**63 <= share
    n_distinct = gathered(judged, _count_if_copied)
    if not n_distinct or _entropy(data, compared) < np.log(_POSSIBLE_ROWS * n_distinct / share):
        return data
    numbers, originals, sizes = gathered(slice(None), _list_copies)
    own, evidence, copied = data.spread.numbers(), np.ones(data.n_rows), data.spread.find(numbers)
    listed = np.searchsorted(numbers, own[copied])
    own[copied], evidence[copied] = originals[listed], 1 / sizes[listed]
    return replace(data, originals=own, evidence=evidence)


def _equal_rows(keys: Array, target: Array) -> tuple[Array, Array, Array]:
    """Each row's set of equal rows; and for each set, its size and whether its targets agree."""
    _, firsts, sets, sizes = np.unique(keys, True, True, True)
    return sets, sizes, np.bincount(sets, target != target[firsts][sets], len(sizes)) == 0


def _count_if_copied(_: Array, keys: Array, target: Array) -> int:
    """The number of distinct rows; or 0, if their targets or counts show that none is a copy."""
    if np.diff(np.sort(keys)).all():
        return 0
    _, sizes, agree = _equal_rows(keys, target)
    commonest = np.unique(target, return_counts=True)[1].max() / len(target)
    if np.sum(~agree) > _DISAGREEMENT * np.sum(1 - commonest ** (sizes - 1)):
        return 0
    # Many draws from a closed set, such as a catalogue, give every row often and unevenly.
    uneven = 2 * np.bincount(sizes).max() < len(sizes)
    closed = uneven and np.median(sizes) > 1 and sizes.mean() >= _ROWS_OF_A_CLOSED_SET
    return 0 if closed else len(sizes)


def _list_copies(numbers: Array, keys: Array, target: Array) -> tuple[Array, Array, Array]:
    """The ascending numbers of the rows that have copies; the first of those, and how many."""
    order = np.argsort(numbers)
    sets, sizes, agree = _equal_rows(keys[order], target[order])
    rows = np.flatnonzero(((sizes > 1) & agree)[sets])
    firsts = np.full(len(sizes), len(order))
    np.minimum.at(firsts, sets[rows], rows)
    return rows, firsts[sets[rows]], sizes[sets[rows]]


def _entropy(data: Dataset, compared: Array) -> float:
    """The logarithm of how many rows could be made by mixing the columns' values."""
    table = data.sample(_ENTROPY_ROWS).table.gathered()

    def add_up() -> float:
        filled = np.flatnonzero(compared & table.filled())
        columns = table.block(filled[:_ENTROPY_COLUMNS], slice(None))
        shares = (np.unique(each, return_counts=True)[1] / len(each) for each in columns)
        return float(sum(-each @ np.log(each) for each in shares))

    return data.cohort.decide(add_up)


def _hash_rows(table: Piece, compared: Array, keys: Array) -> None:
    """Zeros add nothing to a key, so that a sparse table has the keys of a dense one."""
    if isinstance(table, SparseTable):
        csr = table.csr
        indices = (csr.indptr.astype(np.int64), csr.indices.astype(np.int64))
        _hash_entries(*indices, csr.data.astype(np.float64), keys)
        return
    for first, part in zip(table.part_starts.tolist(), table.parts, strict=False):
        step = -(-_VALUES_PER_READ // part.shape[1])
        for start in range(0, table.n_rows, step):
            values = np.array(table.read(part, slice(start, start + step)), np.float64, order="C")
            _hash_values(values, first, compared, keys[start:])


@helper
def _with_cell(key: int, column: int, value: float) -> int:
    if value == 0:
        return key
    bits = np.float64(value if value == value else np.nan).view(np.int64)
    return mix(key + column, int(bits))


@kernel
def _hash_values(values: Array, first: int, compared: Array, keys: Array) -> None:
    for row in range(len(values)):
        for at in range(values.shape[1]):
            if compared[first + at]:
                keys[row] = _with_cell(keys[row], first + at, values[row, at])


@kernel
def _hash_entries(starts: Array, columns: Array, values: Array, keys: Array) -> None:
    for row in range(len(keys)):
        for entry in range(starts[row], starts[row + 1]):
            keys[row] = _with_cell(keys[row], columns[entry], values[entry])
