"""Make categories and dates into features that a threshold can split.

A category becomes the mean target of its level, the level's frequency, and indicators of the
commonest levels. Where levels are many, a training row's mean leaves out the row's own fold, so
that no row sees its label. A date also becomes its time of day, of the week and of the year.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stagewise.data.cells import Kind
from stagewise.data.dataset import Dataset
from stagewise.data.features import RECIPE, Features, Operation, derive
from stagewise.data.holdout import random_places
from stagewise.data.schema import Schema
from stagewise.data.table import DenseTable, Piece, Table, as_dense
from stagewise.runtime.arrays import Array
from stagewise.runtime.team import Team

_DAY = 86_400.0
_CYCLES = ((0.0, _DAY), (3 * _DAY, 7 * _DAY), (0.0, 365.2425 * _DAY))  # weeks start on Monday
_MANY_LEVELS = 64  # above this, a level of a single row is treated as missing
_FEW_LEVELS = 16
_ROWS_PER_LEVEL = 200  # from which a row's own label barely moves its level's mean
_ROWS_TO_SORT_BY = 20
_MOST_CLASS_MEANS = 8
_N_FOLDS = 8
_PRIOR_ROWS = 10.0  # a level's mean is shrunk as if by this many average rows
_INDICATED_LEVELS = 4  # levels, up to which each gets an indicator


class Encoded(NamedTuple):
    features: Features
    data: Dataset  # with the features in its table


def keep_seen_levels(schema: Schema, *datasets: Dataset) -> tuple[Schema, list[Dataset]]:
    """Renumber levels by their first row in the first dataset, and drop those not worth keeping.

    The codes then depend on neither the levels' names nor rows that were left out.
    """
    if not schema.categories:
        return schema, list(datasets)
    fields, first, new_codes = list(schema.fields), datasets[0], {}
    numbers = first.spread.numbers()
    for column, slots in _slots(first.table, schema.categories).items():
        levels = fields[column].levels
        counts = first.spread.sums(slots, first.counts, len(levels) + 1)
        first_rows = np.full(len(levels) + 1, first.total_rows)
        np.minimum.at(first_rows, slots, numbers)
        first_rows = -first.cohort.largest(-first_rows)
        least = 1 if np.count_nonzero(counts) > _MANY_LEVELS else 0
        kept = np.flatnonzero(counts[1:] > least)
        kept = kept[np.argsort(first_rows[kept + 1])]
        fields[column] = fields[column].keeping(kept.tolist())
        new_codes[column] = np.full(len(levels) + 1, np.nan)
        new_codes[column][kept + 1] = np.arange(len(kept))

    def renumber(piece: Piece, _: slice) -> Piece:
        table = as_dense(piece)
        parts = list(table.parts)  # a table with categories has one for each column
        for column, codes in new_codes.items():
            parts[column] = codes[_slot_of(parts[column])]
        return DenseTable(tuple(parts), table.rows)

    renumbered = [
        replace(data, table=data.table.changed(renumber, len(fields))) for data in datasets
    ]
    return replace(schema, fields=tuple(fields)), renumbered


def encode(
    schema: Schema,
    data: Dataset,
    in_order: bool,
    directly: bool,
    monotonic: Sequence[int] | None,
    seed: int,
    team: Team,
) -> Encoded:
    """Learn the features from `data`. Folds keep groups whole, or else rows `in_order`.

    If `directly`, a training row gets the very values that it would get at prediction: the levels
    are simply sorted, once, by their mean target. AdaBoost's error bounds need that.
    """

    @functools.cache
    def folds() -> Array:
        if in_order and data.groups is None:
            return (data.spread.numbers() * _N_FOLDS // data.total_rows).astype(np.uint8)
        return (random_places(data, seed) * _N_FOLDS).astype(np.uint8)

    recipes, lookups, by_fold = [], [np.empty(0)], {}
    all_slots = _slots(data.table, schema.categories)
    for column, field in enumerate(schema.fields):
        if field.kind == Kind.TIME and not (monotonic and monotonic[column]):
            recipes += [(Operation.CYCLE, column, column, 0, *cycle, 0, 0) for cycle in _CYCLES]
        if field.kind == Kind.CATEGORY:
            slots = all_slots[column]
            for lookup, outcome in _lookups(slots, len(field.levels) + 1, data, directly):
                if outcome is not None:
                    means = _out_of_fold(slots, len(lookup), folds(), outcome, data)
                    by_fold[len(recipes)] = slots, means
                recipes.append(
                    (Operation.LOOKUP, column, column, sum(map(len, lookups)), 0, 0, 0, 0)
                )
                lookups.append(lookup)
    arrays = (np.array(recipes, RECIPE), np.concatenate(lookups, dtype=np.float32))
    features = Features(len(schema.fields), schema.categories, *arrays)

    def widened(piece: Piece, rows: slice) -> Piece:
        table = as_dense(piece)
        derived = derive(*arrays, table, team)
        for number, (slots, means) in by_fold.items():
            derived[:, number] = means[slots[rows], folds()[rows]]
        return table.widened(derived)

    if recipes:
        data = replace(data, table=data.table.changed(widened, len(features.sources)))
    return Encoded(features, data)


def _slot_of(codes: Array) -> Array:
    """0 for a missing level, and otherwise its code plus 1."""
    return np.fmax(codes + 1, 0).astype(np.int32)


def _slots(table: Table, columns: Sequence[int]) -> dict[int, Array]:
    slots = {column: np.empty(table.n_rows, np.int32) for column in columns}
    for rows, piece in table.pieces() if columns else ():
        for column in columns:
            slots[column][rows] = _slot_of(as_dense(piece).column(column))
    return slots


def _lookups(
    slots: Array, n_slots: int, data: Dataset, directly: bool
) -> Iterator[tuple[Array, Array | None]]:
    """Each feature's value by slot, with the outcome to average if it must be taken out of fold."""
    counts = data.spread.sums(slots, data.counts, n_slots)
    commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    n_levels, outcomes = len(commonest), list(_outcomes(data))
    if n_levels <= (_FEW_LEVELS if directly else max(_INDICATED_LEVELS, len(outcomes))):
        for slot in commonest[: 1 if n_levels == 2 else None]:
            yield np.arange(n_slots) == slot, None
        if n_levels <= 3 or (n_levels <= len(outcomes) and not directly):
            return
    elif directly:
        yield from ((np.arange(n_slots) == slot, None) for slot in commonest[:_FEW_LEVELS])
    leaks = not directly and n_levels > max(_FEW_LEVELS, data.total_count / _ROWS_PER_LEVEL)
    for outcome in outcomes:
        weighted = outcome if data.counts is None else outcome * data.counts
        means = data.spread.sums(slots, weighted, n_slots) / (counts + _PRIOR_ROWS)
        if directly and n_levels > _MANY_LEVELS:
            means[counts < _ROWS_TO_SORT_BY] = 0  # such a mean would be little but the rows' labels
        yield means, outcome if leaks else None
    if n_levels > _FEW_LEVELS and not directly:
        yield counts, None


def _outcomes(data: Dataset) -> Iterator[Array]:
    """What to average by level: the target or the commonest classes, centred and scaled."""
    if data.has_classes:
        sizes = data.class_sums(data.counts)
        labels = np.argsort(-sizes, kind="stable")[: 1 if len(sizes) == 2 else _MOST_CLASS_MEANS]
        outcomes = (data.target == label for label in labels)
    else:
        outcomes = (each for each in [data.target])
    for outcome in outcomes:
        centred = outcome - data.spread.mean(outcome.astype(np.float64), data.counts)
        yield centred / (data.cohort.largest(np.abs(centred).max(initial=0)) or 1)


def _out_of_fold(slots: Array, n_slots: int, folds: Array, outcome: Array, data: Dataset) -> Array:
    """By slot and fold, the mean outcome in the other folds."""
    cells, counts = slots.astype(np.int64) * _N_FOLDS + folds, data.counts
    sums, sizes = (
        data.spread.sums(cells, each, n_slots * _N_FOLDS).reshape(-1, _N_FOLDS)
        for each in (outcome if counts is None else outcome * counts, counts)
    )
    others = (each.sum(axis=1, keepdims=True) - each for each in (sums, sizes))
    return next(others) / (next(others) + _PRIOR_ROWS)
