"""Make categories and dates into features.

Trees split a category's common levels into sets. Rarer levels are known by their frequency and
their mean target, from which a training row leaves out its own fold, so as not to see its label.
No level has both: a tree that knew the level could tell the fold's labels from what the mean lacks.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from stagewise.data.binning import MOST_LEVELS
from stagewise.data.cells import Kind
from stagewise.data.dataset import Dataset
from stagewise.data.features import (
    DAY,
    Features,
    Operation,
    Role,
    derive,
    join_recipes,
    recipe,
)
from stagewise.data.holdout import places_in_order, random_places
from stagewise.data.level_means import N_FOLDS, Outcome, outcomes
from stagewise.data.levels import MANY_LEVELS, count_levels, read_slots
from stagewise.data.schema import Field, Schema
from stagewise.data.table import Piece, as_dense
from stagewise.runtime.arrays import Array
from stagewise.runtime.team import Team

_INDICATED_LEVELS = 4  # up to which each level gets an indicator
_FEW_LEVELS = 16
_ROWS_TO_SORT_BY = 20


class CommonLevels(NamedTuple):
    """Which levels of a column, among more than a few, are split into sets."""

    least_rows: int
    most_levels: int

    def among(self, counts: Array) -> Array:
        """The slots, from the commonest down."""
        commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        least = self.least_rows if len(commonest) > _FEW_LEVELS else 0
        return commonest[counts[commonest] >= least][: self.most_levels]


USUAL_LEVELS = CommonLevels(20, MOST_LEVELS)


@dataclass(frozen=True)
class Encoder:
    """How to learn features from a table."""

    log_link: bool
    monotonic: Sequence[int] | None  # by column
    offset_column: int | None
    in_order: bool  # folds are consecutive rows, unless groups must stay whole
    seed: int
    # A training row gets the values that it would at prediction, as AdaBoost's bounds need.
    directly: bool
    with_sets: bool  # not for a weak learner from outside, which takes only numbers
    common: CommonLevels


class Encoded(NamedTuple):
    features: Features
    data: Dataset  # with the features in its table
    offered: Array  # the features for new trees


class _Lookup(NamedTuple):
    role: Role
    values: Array  # by slot
    by_fold: Array | None = None  # (slot, fold): for training rows, in place of the values


def encode(
    schema: Schema, data: Dataset, encoder: Encoder, earlier: Features | None, team: Team
) -> Encoded:
    """Learn the features from `data`. They follow those of an `earlier` fit, which stay."""
    start = earlier or Features(len(schema.fields))
    recipes, lookups = list(start.recipes[:, None]), [start.lookups]
    starts = [len(start.lookups)]
    learner, by_fold = _Learner(data, encoder), {}
    all_slots = read_slots(data.table, schema.categories)
    # The old lookups are for the old trees: they may hold the labels of these very rows.
    offered = {at for at, old in enumerate(start.recipes) if old["operation"] != Operation.LOOKUP}

    def add(new: Array, values: Array) -> int:
        """Return the recipe's number, which is that of an earlier one if that is the same."""
        for number in np.flatnonzero(start.recipes["first"] == new["first"]).tolist():
            old = start.recipes[number]
            new["start"] = old["start"]
            same = np.array_equal(start.lookups[old["start"] :][: len(values)], values, True)
            if same and new == old:
                return number
        new["start"] = starts[-1] if len(values) else 0
        starts.append(starts[-1] + len(values))
        recipes.append(new)
        lookups.append(values)
        return len(recipes) - 1

    for column in (*schema.categories, *_time_columns(schema)) if not schema.all_numbers else ():
        field, constrained = schema.fields[column], encoder.monotonic and encoder.monotonic[column]
        if field.kind == Kind.TIME:
            for new in () if constrained else _calendar(column):
                offered.add(add(new, np.empty(0, np.float32)))
            continue
        found = [_ranks(field)] if field.order else []
        if not constrained:
            found += learner.lookups(all_slots[column], len(field.levels) + 1)
        for role, values, own_fold in found:
            n_codes = np.nanmax(values) + 1 if role == Role.LEVELS else 0
            new = recipe(Operation.LOOKUP, column, role=role, b=n_codes)
            number = add(new, values.astype(np.float32))
            offered.add(number)
            if own_fold is not None:
                by_fold[number] = all_slots[column], own_fold

    features = replace(
        start,
        categories=schema.categories,
        recipes=join_recipes(recipes),
        lookups=np.concatenate(lookups),
        offset_column=encoder.offset_column,
    )
    folds = learner.folds if by_fold else np.empty(0, np.uint8)

    def widened(piece: Piece, rows: slice) -> Piece:
        table = as_dense(piece) if schema.categories else piece
        derived = derive(features.recipes, features.lookups, table, team)
        for number, (slots, means) in by_fold.items():
            derived[:, number] = means[slots[rows], folds[rows]]
        return table.widened(derived)

    if recipes:
        data = replace(data, table=data.table.changed(widened, len(features.sources)))
    columns = features.usable[features.usable < features.n_columns]
    return Encoded(
        features, data, np.r_[columns, np.array(sorted(offered), int) + len(schema.fields)]
    )


def with_new_levels(features: Features, before: Schema, after: Schema) -> Features:
    """The same features for a schema with further levels, which they take as missing."""
    recipes, lookups = features.recipes.copy(), [np.empty(0, np.float32)]
    numbers = np.flatnonzero(recipes["operation"] == Operation.LOOKUP)
    for number in numbers:
        column, start = recipes["first"][number], recipes["start"][number]
        old = features.lookups[start : start + len(before.fields[column].levels) + 1]
        n_new = len(after.fields[column].levels) + 1 - len(old)
        lookups.append(np.r_[old, np.full(n_new, old[0])])
    recipes["start"][numbers] = np.cumsum([*map(len, lookups)])[:-1]
    return replace(features, recipes=recipes, lookups=np.concatenate(lookups))


def _time_columns(schema: Schema) -> list[int]:
    return [column for column, field in enumerate(schema.fields) if field.kind == Kind.TIME]


def _calendar(column: int) -> list[Array]:
    return [
        recipe(Operation.CYCLE, column, b=DAY),
        recipe(Operation.CYCLE, column, a=3 * DAY, b=7 * DAY),  # weeks start on Monday
        recipe(Operation.CALENDAR, column, b=100),
        recipe(Operation.CALENDAR, column),
        recipe(Operation.CALENDAR, column, a=7 * DAY),  # which lines up the ends of months
    ]


def _ranks(field: Field) -> _Lookup:
    rank_of = {level: rank for rank, level in enumerate(field.order)}
    ranks = [rank_of.get(level, np.nan) for level in field.levels]
    return _Lookup(Role.RANK, np.array([np.nan, *ranks]))


class _Learner:
    """Makes the lookups of one category after another."""

    def __init__(self, data: Dataset, encoder: Encoder) -> None:
        self._data, self._encoder = data, encoder

    @functools.cached_property
    def folds(self) -> Array:
        data = self._data
        if self._encoder.in_order and data.groups is None:
            return (places_in_order(data) * N_FOLDS).astype(np.uint8)
        return (random_places(data, self._encoder.seed) * N_FOLDS).astype(np.uint8)

    @functools.cached_property
    def _outcomes(self) -> list[Outcome]:
        return list(outcomes(self._data, self._encoder.log_link))

    def lookups(self, slots: Array, n_slots: int) -> Iterator[_Lookup]:
        data, encoder = self._data, self._encoder
        counts = count_levels(slots, n_slots, data)
        commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        n_levels = len(commonest)
        if n_levels < 2:
            return
        if n_levels <= _INDICATED_LEVELS or not encoder.with_sets:
            for slot in commonest[: 1 if n_levels == 2 else _FEW_LEVELS]:
                yield _Lookup(Role.INDICATOR, np.arange(n_slots) == slot)
        if n_levels < _INDICATED_LEVELS:
            return
        if encoder.directly:
            yield from self._direct_lookups(slots, counts, commonest)
            return
        if n_levels == _INDICATED_LEVELS:  # sorted by their means, they can be split two and two
            yield _Lookup(Role.MEAN, self._outcomes[0].means(slots, n_slots, data))
            return
        if n_levels > _FEW_LEVELS:
            yield _Lookup(Role.FREQUENCY, counts)
        common = encoder.common.among(counts)
        yield from _sets(common, n_slots)
        for outcome in self._outcomes if len(common) < n_levels else ():
            means = outcome.means(slots, n_slots, data)
            by_fold = outcome.means_out_of_fold(slots, n_slots, self.folds, data)
            means[common] = by_fold[common] = np.nan
            yield _Lookup(Role.MEAN, means, by_fold)

    def _direct_lookups(self, slots: Array, counts: Array, commonest: Array) -> Iterator[_Lookup]:
        """A rare level among many is left out, since it would stand for its rows' labels."""
        rare = counts < (_ROWS_TO_SORT_BY if len(commonest) > MANY_LEVELS else 1)
        common = commonest[~rare[commonest]]
        if self._encoder.with_sets:
            yield from _sets(common[:MOST_LEVELS], len(counts))
        if len(common) > MOST_LEVELS or not self._encoder.with_sets:
            for outcome in self._outcomes:
                means = outcome.means(slots, len(counts), self._data)
                yield _Lookup(Role.MEAN, np.where(rare, 0, means))


def _sets(slots: Array, n_slots: int) -> Iterator[_Lookup]:
    """Codes for these slots, as many to a feature as its bins can hold."""
    for first in range(0, len(slots), MOST_LEVELS):
        own, codes = slots[first : first + MOST_LEVELS], np.full(n_slots, np.nan)
        codes[own] = np.arange(len(own))
        yield _Lookup(Role.LEVELS, codes)
