"""What the training rows teach about categories, texts and embeddings.

Trees split a category's common levels into sets. Rarer levels are known by their frequency and
their mean target, from which a training row leaves out its own fold, so as not to see its label.
No level has both: a tree that knew the level could tell the fold's labels from what the mean lacks.
"""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stagewise.data.binning import MOST_LEVELS
from stagewise.data.combination_learning import learn_combination
from stagewise.data.dataset import Dataset
from stagewise.data.embedding_learning import learn_embedding
from stagewise.data.extractors import Learnt
from stagewise.data.holdout import places_in_order, random_places
from stagewise.data.level_means import N_FOLDS, Outcome, outcomes
from stagewise.data.levels import count_levels
from stagewise.data.matching import MANY_LEVELS
from stagewise.data.net_outcomes import net_of, read_steps
from stagewise.data.outcomes import classes_of_columns
from stagewise.data.recipes import Role
from stagewise.data.schema import Field, Schema
from stagewise.data.text_learning import TextLesson, Texts, learn_text
from stagewise.runtime.arrays import Array

_INDICATED_LEVELS = 4  # up to which each level gets an indicator
_FEW_LEVELS = 16
_ROWS_TO_SORT_BY = 20
_MOST_NEAR_COPIES, _BUCKETS = 8, 262_139  # a prime, by which target values are hashed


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
    texts_declared: bool  # by the user, so that they are used without evidence that they help
    combinations: Sequence[tuple[int, ...]]  # of categories
    date_gaps: bool  # whether to take the differences between columns of times


class Lookup(NamedTuple):
    role: Role
    values: Array  # by slot
    by_fold: Array | None = None  # (slot, fold): for training rows, in place of the values
    of_class: int = -1  # whose share it holds, if each class has such a lookup


def ranks_of(field: Field) -> Lookup:
    rank_of = {level: rank for rank, level in enumerate(field.order)}
    ranks = [rank_of.get(level, np.nan) for level in field.levels]
    return Lookup(Role.RANK, np.array([np.nan, *ranks]))


class Learner:
    """Learns from one set of rows, with one set of folds."""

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

    @functools.cached_property
    def _classes(self) -> list[int]:
        return classes_of_columns(self._data)

    def texts(self, schema: Schema, columns: Sequence[Texts]) -> Iterator[Learnt]:
        data, encoder = self._data, self._encoder
        usable = [at for at in range(len(schema.fields)) if at != encoder.offset_column]
        steps = read_steps(usable, data)
        for column in columns:
            others = [own for at, own in steps.items() if at != column.position]
            net = [net_of(outcome, others, data) for outcome in self._outcomes]
            lesson = TextLesson(data, self._folds_for(column), self._outcomes, net)
            if learnt := learn_text(column, lesson, not encoder.directly, encoder.texts_declared):
                yield learnt

    def _folds_for(self, column: Texts) -> Array:
        """Texts that occur once, and of which a few share a target value, share a fold.

        They may be near copies, whose words would give away the noise in each other's target.
        """
        data = self._data
        if data.has_classes or data.groups is not None or self._encoder.in_order:
            return self.folds
        alone = count_levels(column.slots, len(column.levels) + 1, data)[column.slots] == 1
        buckets = (data.target.keys.view(np.uint64) % np.uint64(_BUCKETS)).astype(np.int64)
        sizes = count_levels(np.where(alone, buckets, _BUCKETS), _BUCKETS + 1, data)[buckets]
        few = alone & (sizes > 1) & (sizes <= _MOST_NEAR_COPIES)
        return np.where(few, buckets % N_FOLDS, self.folds).astype(np.uint8)

    def embeddings(self, schema: Schema) -> Iterator[Learnt]:
        for column in schema.embeddings:
            targets = [] if self._encoder.directly else self._outcomes
            length = schema.fields[column].length
            yield learn_embedding(column, length, targets, self.folds, self._data)

    def combinations(self, schema: Schema, all_slots: Mapping[int, Array]) -> Iterator[Learnt]:
        for columns in self._encoder.combinations:
            sizes = {at: len(schema.fields[at].levels) + 1 for at in columns}
            yield learn_combination(sizes, all_slots, self._outcomes, self.folds, self._data)

    def lookups(self, slots: Array, n_slots: int) -> Iterator[Lookup]:
        data, encoder = self._data, self._encoder
        counts = count_levels(slots, n_slots, data)
        commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        n_levels = len(commonest)
        if n_levels < 2:
            return
        if n_levels <= _INDICATED_LEVELS or not encoder.with_sets:
            for slot in commonest[: 1 if n_levels == 2 else _FEW_LEVELS]:
                yield Lookup(Role.INDICATOR, np.arange(n_slots) == slot)
        if n_levels < _INDICATED_LEVELS:
            return
        if encoder.directly:
            yield from self._direct_lookups(slots, counts, commonest)
            return
        if n_levels == _INDICATED_LEVELS:  # sorted by their means, they can be split two and two
            yield Lookup(Role.MEAN, self._outcomes[0].means(slots, n_slots, data))
            return
        if n_levels > _FEW_LEVELS:
            yield Lookup(Role.FREQUENCY, counts)
        common = encoder.common.among(counts)
        yield from _sets(common, n_slots)
        if len(common) == n_levels:
            return
        classes = iter(self._classes)
        for outcome in self._outcomes:
            means = outcome.means(slots, n_slots, data)
            by_fold = outcome.means_out_of_fold(slots, n_slots, self.folds, data)
            means[common] = by_fold[common] = np.nan
            yield Lookup(Role.MEAN, means, by_fold, next(classes, -1))

    def _direct_lookups(self, slots: Array, counts: Array, commonest: Array) -> Iterator[Lookup]:
        """A rare level among many is left out, since it would stand for its rows' labels."""
        rare = counts < (_ROWS_TO_SORT_BY if len(commonest) > MANY_LEVELS else 1)
        common = commonest[~rare[commonest]]
        if self._encoder.with_sets:
            yield from _sets(common[:MOST_LEVELS], len(counts))
        if len(common) > MOST_LEVELS or not self._encoder.with_sets:
            for outcome in self._outcomes:
                means = outcome.means(slots, len(counts), self._data)
                yield Lookup(Role.MEAN, np.where(rare, 0, means))


def _sets(slots: Array, n_slots: int) -> Iterator[Lookup]:
    """Codes for these slots, as many to a feature as its bins can hold."""
    for first in range(0, len(slots), MOST_LEVELS):
        own, codes = slots[first : first + MOST_LEVELS], np.full(n_slots, np.nan)
        codes[own] = np.arange(len(own))
        yield Lookup(Role.LEVELS, codes)
