"""Find the rows that are copies of each other, as after a bad join or oversampling.

A copy in the validation rows, or in another fold, rewards learning by heart. Rows that are equal by
chance are different: there, new rows will be equal to old ones too, and each is evidence.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from stagewise.data.dataset import Dataset
from stagewise.data.row_keys import row_keys
from stagewise.data.schema import Schema
from stagewise.data.table import Piece
from stagewise.runtime.arrays import Array

_JUDGED_ROWS = 1_000_000  # a larger table is judged by a sample that keeps equal rows together
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 10_000, 64
_FINE_VALUES = 64  # from which two rows seldom share a column's value by chance
_FEWEST_PAIRS = 10
_DISAGREEMENT = 0.1  # as a share of what it would be if equal rows had unrelated targets
_EXCESS = 2  # equal pairs, over those that mixing the columns' values would give


class _Repeats(NamedTuple):
    """How the rows that are judged recur."""

    n_distinct: int
    mean_count: float
    even: bool  # most recur equally often
    collision: float  # the chance that two rows are equal, and are not the commonest row


def mark_copies(data: Dataset, schema: Schema) -> Dataset:
    """`data` with its `originals` and `evidence`, if it has copies."""
    sample = data.sample(_SAMPLE_ROWS).table.gathered()
    for compared in data.network.broadcast(lambda: _columns_to_compare(sample, schema)):
        if marked := _marked(data, compared, sample, schema):
            return marked
    return data


def _marked(data: Dataset, compared: Array, sample: Piece, schema: Schema) -> Dataset | None:
    keys = row_keys(data.table, compared)
    by_row = (data.global_rows.numbers(), keys, data.target.keys)

    def gathered(chosen: Array | slice, conclude: Callable[[Array, Array, Array], Any]) -> Any:
        def join(parts: list[tuple[Array, ...]]) -> Any:
            return conclude(*map(np.concatenate, zip(*parts, strict=True)))

        return data.network.allreduce([tuple(each[chosen] for each in by_row)], operator.add, join)

    def judge(_: Array, keys: Array, target: Array) -> bool:
        repeats = _count_repeats(keys, target, data.total_rows)
        return repeats is not None and not _are_by_chance(repeats, sample, compared, schema)

    if not gathered(keys / 2.0**63 <= _JUDGED_ROWS / data.total_rows, judge):
        return None
    numbers, originals, sizes = gathered(slice(None), _list_copies)
    own, evidence, copied = (
        data.global_rows.numbers(),
        np.ones(data.n_rows),
        data.global_rows.find(numbers),
    )
    listed = np.searchsorted(numbers, own[copied])
    own[copied], evidence[copied] = originals[listed], 1 / sizes[listed]
    return replace(data, originals=own, evidence=evidence)


def _columns_to_compare(sample: Piece, schema: Schema) -> list[Array]:
    """Masks to try in turn. A copy may have an identifier of its own, or more from a join."""
    columns = np.flatnonzero(sample.filled())[:_SAMPLE_COLUMNS]
    values, compared = sample.block(columns, slice(None)), np.ones(len(schema.fields), bool)
    n_values = np.array([len(np.unique(each)) for each in values], int)
    whole = (values == np.floor(values)).all(axis=1)
    identifiers = whole & (n_values == sample.n_rows)
    compared[columns[identifiers]] = identifiers.all()
    fine = np.flatnonzero(n_values >= _FINE_VALUES)
    if len(fine) < 2:
        return [compared]
    # Pairs of rows that share a value of a fine column, and then most of the others.
    anchor = values[fine[np.argsort(n_values[fine], kind="stable")[len(fine) // 2]]]
    order = np.argsort(anchor, kind="stable")
    twins = np.flatnonzero(anchor[order[1:]] == anchor[order[:-1]])
    first, second = values[:, order[twins]], values[:, order[twins + 1]]
    equal = (first == second) | (np.isnan(first) & np.isnan(second))
    equal = equal[:, equal[fine].sum(axis=0) >= max(len(fine) / 2, 2)]
    if equal.shape[1] < _FEWEST_PAIRS:
        return [compared]
    narrower = compared.copy()
    narrower[columns[equal.mean(axis=1) < 0.9]] = False
    return [compared] if (narrower == compared).all() else [narrower, compared]


def _equal_rows(keys: Array, target: Array) -> tuple[Array, Array, Array]:
    """Each row's set of equal rows; and for each set, its size and whether its targets agree."""
    _, firsts, sets, sizes = np.unique_all(keys)
    return sets, sizes, np.bincount(sets, target != target[firsts][sets], len(sizes)) == 0


def _count_repeats(keys: Array, target: Array, n_rows: int) -> _Repeats | None:
    """None if no row recurs, or if equal rows differ in the target too often to be copies."""
    if np.diff(np.sort(keys)).all():
        return None
    _, sizes, agree = _equal_rows(keys, target)
    commonest = np.unique(target, return_counts=True)[1].max() / len(target)
    if np.sum(~agree) > _DISAGREEMENT * np.sum(1 - commonest ** (sizes - 1)):
        return None
    even = 2 * np.bincount(sizes).max() > len(sizes)
    pairs = sizes * (sizes - 1.0)
    collision = float(pairs.sum() - pairs.max()) / (len(keys) * (n_rows - 1.0))
    return _Repeats(round(len(sizes) * n_rows / len(keys)), sizes.mean(), even, collision)


def _are_by_chance(repeats: _Repeats, sample: Piece, compared: Array, schema: Schema) -> bool:
    """Whether the columns allow few rows, or rows are drawn from a closed set such as a catalogue.

    A column with a value for most distinct rows tells which it is. As a category it names an item.
    One such number may be the item's price, but several are measurements. So is one alone, if rows
    recur only a few times.
    """
    columns = np.flatnonzero(compared & sample.filled())[:_SAMPLE_COLUMNS]
    counts = [np.unique(each, return_counts=True)[1] for each in sample.block(columns, slice(None))]
    n_values = np.array([*map(len, counts)], int)
    shares = [each / sample.n_rows for each in counts]
    keys = 2 * n_values > min(repeats.n_distinct, sample.n_rows)
    is_category = np.isin(columns, schema.categories)
    keys &= ~is_category | (n_values >= 0.9 * n_values.max(initial=0))  # else it names no item
    named = is_category[keys]
    measured = np.sum(~named) >= 2 + named.any()
    if measured and not named.any():
        return not repeats.even and repeats.mean_count >= 20
    if repeats.mean_count > (10 if repeats.even else 5):
        return True
    if measured or (keys.any() and not named.any()):
        return False
    mixed = [each for each, key in zip(shares, keys, strict=True) if not key]
    # The commonest row is left out: in a table of many zeros, it would hide all others.
    expected = (
        math.prod(float(np.square(each).sum()) for each in mixed) - math.prod(map(max, mixed)) ** 2
    )
    return expected <= 0 or repeats.collision < _EXCESS * expected


def _list_copies(numbers: Array, keys: Array, target: Array) -> tuple[Array, Array, Array]:
    """The ascending numbers of the rows that have copies; the first of those, and how many."""
    order = np.argsort(numbers)
    sets, sizes, agree = _equal_rows(keys[order], target[order])
    rows = np.flatnonzero(((sizes > 1) & agree)[sets])
    firsts = np.full(len(sizes), len(order))
    np.minimum.at(firsts, sets[rows], rows)
    return rows, firsts[sets[rows]], sizes[sets[rows]]
