"""Make categories and dates into features that a threshold can split.

A category becomes the mean target of its level, the level's frequency, and indicators of the
commonest levels. Where levels are many, a training row's mean leaves out the row's own fold, so
that no row sees its label. A date also becomes its time of day, of the week and of the year.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stagewise.data.cells import Kind
from stagewise.data.dataset import Dataset
from stagewise.data.features import RECIPE, Features, Operation, as_dense, derive
from stagewise.data.holdout import random_places
from stagewise.data.schema import Field, Schema
from stagewise.data.table import DenseTable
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
    fields, tables = (
        list(schema.fields),
        [list(as_dense(each.table).parts) if schema.categories else [] for each in datasets],
    )
    for column in schema.categories:
        levels = fields[column].levels
        slots = _slots(as_dense(datasets[0].table), column)
        counts = np.bincount(slots, datasets[0].counts, len(levels) + 1)
        first_rows = np.full(len(levels) + 1, len(slots))
        np.minimum.at(first_rows, slots, np.arange(len(slots)))
        least = 1 if np.count_nonzero(counts) > _MANY_LEVELS else 0
        kept = np.flatnonzero(counts[1:] > least)
        kept = kept[np.argsort(first_rows[kept + 1])]
        fields[column] = Field(Kind.CATEGORY, tuple(levels[code] for code in kept))
        codes = np.full(len(levels) + 1, np.nan)
        codes[kept + 1] = np.arange(len(kept))
        for parts in tables:
            parts[column] = codes[_slots(DenseTable((parts[column],)), 0)][:, None]
    renumbered = [
        replace(data, table=DenseTable(tuple(parts), as_dense(data.table).rows)) if parts else data
        for data, parts in zip(datasets, tables, strict=True)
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
    recipes, lookups, by_fold = [], [np.empty(0)], {}
    for column, field in enumerate(schema.fields):
        if field.kind == Kind.TIME and not (monotonic and monotonic[column]):
            recipes += [(Operation.CYCLE, column, column, 0, *cycle, 0, 0) for cycle in _CYCLES]
        if field.kind == Kind.CATEGORY:
            slots = _slots(as_dense(data.table), column)
            for lookup, outcome in _lookups(slots, len(field.levels) + 1, data, directly):
                if outcome is not None:
                    by_fold[len(recipes)] = slots, outcome
                recipes.append(
                    (Operation.LOOKUP, column, column, sum(map(len, lookups)), 0, 0, 0, 0)
                )
                lookups.append(lookup)
    arrays = (np.array(recipes, RECIPE), np.concatenate(lookups, dtype=np.float32))
    features = Features(len(schema.fields), schema.categories, *arrays)
    if not recipes:
        return Encoded(features, data)
    table = as_dense(data.table)
    derived = derive(*arrays, table, team)
    if by_fold:
        places = (
            np.arange(data.n_rows) / data.n_rows
            if in_order and data.groups is None
            else random_places(data, seed)
        )
        folds = (places * _N_FOLDS).astype(np.intp)
        for number, (slots, outcome) in by_fold.items():
            derived[:, number] = _out_of_fold(slots, folds, outcome, data.counts)
    return Encoded(features, replace(data, table=table.widened(derived)))


def _slots(table: DenseTable, column: int) -> Array:
    """0 for a missing level, and otherwise its code plus 1."""
    return np.fmax(table.column(column) + 1, 0).astype(np.intp)


def _lookups(
    slots: Array, n_slots: int, data: Dataset, directly: bool
) -> Iterator[tuple[Array, Array | None]]:
    """Each feature's value by slot, with the outcome to average if it must be taken out of fold."""
    counts = np.bincount(slots, data.counts, n_slots)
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
        means = np.bincount(slots, weighted, n_slots) / (counts + _PRIOR_ROWS)
        if directly and n_levels > _MANY_LEVELS:
            means[counts < _ROWS_TO_SORT_BY] = 0  # such a mean would be little but the rows' labels
        yield means, outcome if leaks else None
    if n_levels > _FEW_LEVELS and not directly:
        yield counts, None


def _outcomes(data: Dataset) -> Iterator[Array]:
    """What to average by level: the target or the commonest classes, centred and scaled."""
    if data.has_classes:
        sizes = np.bincount(data.target, data.counts)
        labels = np.argsort(-sizes, kind="stable")[: 1 if len(sizes) == 2 else _MOST_CLASS_MEANS]
        outcomes = (data.target == label for label in labels)
    else:
        outcomes = (each for each in [data.target])
    for outcome in outcomes:
        centred = outcome - np.average(outcome, weights=data.counts)
        yield centred / (np.abs(centred).max() or 1)


def _out_of_fold(slots: Array, folds: Array, outcome: Array, counts: Array | None) -> Array:
    cells, size = slots * _N_FOLDS + folds, (slots.max() + 1) * _N_FOLDS
    sums, sizes = (
        np.bincount(cells, each, size).reshape(-1, _N_FOLDS)
        for each in (outcome if counts is None else outcome * counts, counts)
    )
    others = (each.sum(axis=1, keepdims=True) - each for each in (sums, sizes))
    return (next(others) / (next(others) + _PRIOR_ROWS)).ravel()[cells]
