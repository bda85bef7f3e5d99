"""Features derived from a table's columns. Trees see the columns first, and then these."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from stagewise.data.extractors import Extractor, are_same
from stagewise.data.recipes import (
    RECIPE,
    Operation,
    Role,
    derive,
    extend_rows,
    in_words,
)
from stagewise.data.table import DenseTable, Piece, Table, as_dense
from stagewise.data.trend import Trend
from stagewise.runtime.arrays import Array
from stagewise.runtime.team import Team

N_QUANTILES = 32


@dataclass(frozen=True)
class Features:
    n_columns: int
    categories: tuple[int, ...] = ()  # columns of codes, which trees see only through lookups
    recipes: Array = field(default_factory=lambda: np.empty(0, RECIPE))
    lookups: Array = field(default_factory=lambda: np.empty(0, np.float32))
    offset_column: int | None = None  # is added to the scores, and is no feature
    # (paired_columns, N_QUANTILES): evenly spaced order statistics of the training values, with NaN
    # last. They tell what part each column has in a pair. A model of format 1 has no rows here.
    quantiles: Array = field(default_factory=lambda: np.empty((0, N_QUANTILES)))
    extractors: tuple[Extractor, ...] = ()
    trend: Trend | None = None  # is added to the scores

    @cached_property
    def sources(self) -> Array:
        """The two columns behind each feature. They are the same unless it is a pair of numbers."""
        own = np.arange(self.n_columns)
        return np.c_[np.r_[own, self.recipes["first"]], np.r_[own, self.recipes["second"]]]

    @cached_property
    def usable(self) -> Array:
        """The features that a tree can split on."""
        offsets = () if self.offset_column is None else (self.offset_column,)
        return np.delete(np.arange(len(self.sources)), (*self.categories, *offsets))

    @cached_property
    def by_levels(self) -> Array:
        """Marks the features that are split into sets of levels."""
        return np.r_[np.zeros(self.n_columns, bool), self.recipes["role"] == Role.LEVELS]

    @cached_property
    def classes(self) -> Array:
        """By feature, the class whose share of a level it holds; or -1."""
        noted = np.where(self.recipes["role"] == Role.MEAN, self.recipes["a"], 0)
        return np.r_[np.zeros(self.n_columns), noted].astype(np.int64) - 1

    def n_codes(self, feature: int) -> int:
        """Of a feature that is split into sets of levels. Its recipe notes that in `b`."""
        return int(self.recipes["b"][feature - self.n_columns])

    @cached_property
    def paired_columns(self) -> Array:
        return np.unique(self.sources[self.sources[:, 0] != self.sources[:, 1]])

    def made_from(self, column: int) -> list[str]:
        """The kinds of feature that derive from a column, in words."""
        in_trend = self.trend is not None and column in self.trend.sources
        return [*self._words.get(column, ()), *(["linear trend"] if in_trend else [])]

    @cached_property
    def _words(self) -> dict[int, dict[str, None]]:
        words: dict[int, dict[str, None]] = {}
        for feature, made in enumerate(self.recipes, self.n_columns):
            for column in self.columns_of(feature):
                words.setdefault(column, {})[in_words(made)] = None
        return words

    def find_like(self, other: Self, features: Iterable[int]) -> tuple[int, ...]:
        """Ours that are made like those of `other`, which was learnt from other rows."""

        def kind(of: Features, feature: int) -> object:
            if feature < of.n_columns:
                return feature
            made = of.recipes[feature - of.n_columns]
            return (of.columns_of(feature), made["role"]) if made["role"] else made.tobytes()

        kinds = {kind(other, feature) for feature in features}
        return tuple(at for at in self.usable.tolist() if kind(self, at) in kinds)

    def same_as(self, other: Self) -> bool:
        return (
            np.array_equal(self.recipes, other.recipes)
            and np.array_equal(self.lookups, other.lookups, equal_nan=True)
            and all(map(are_same, self.extractors, other.extractors))
        )

    @cached_property
    def extracted(self) -> list[slice]:
        """For each extractor, the recipes of its features."""
        recipes = self.recipes
        firsts = np.flatnonzero((recipes["operation"] == Operation.EXTRACT) & (recipes["a"] == 0))
        sizes = (each.n_features for each in self.extractors)
        return [slice(at, at + size) for at, size in zip(firsts.tolist(), sizes, strict=True)]

    def extractor_of(self, feature: int) -> Extractor | None:
        if feature < self.n_columns:
            return None
        made = self.recipes[feature - self.n_columns]
        return self.extractors[made["start"]] if made["operation"] == Operation.EXTRACT else None

    def columns_of(self, feature: int) -> tuple[int, ...]:
        """All that it is made from."""
        if extractor := self.extractor_of(feature):
            return extractor.columns
        return tuple(dict.fromkeys(self.sources[feature].tolist()))

    def derive(self, piece: Piece, team: Team, n_extractors: int | None = None) -> Array:
        """(rows, recipes). Only the first `n_extractors` make their features, if that is given."""
        derived = derive(self.recipes, self.lookups, piece, team)
        self._extract(piece, derived, n_extractors)
        return derived

    def _extract(self, piece: Piece, derived: Array, count: int | None = None) -> None:
        for extractor, own in zip(self.extractors[:count], self.extracted, strict=False):
            derived[:, own] = extractor.features_of(as_dense(piece))

    def extend(self, table: Table, team: Team) -> Table:
        """The table with the derived features after its columns."""

        def widened(piece: Piece, _: slice) -> Piece:
            piece = as_dense(piece) if self.categories else piece  # as it was when fitted
            return piece.widened(self.derive(piece, team))

        return table.changed(widened, len(self.sources)) if len(self.recipes) else table

    def extend_few(self, rows: Array) -> Array:
        """`extend` for a small float array, in one compiled call, but for extracted features."""
        if not len(self.recipes):
            return rows
        extended = np.empty((len(rows), self.n_columns + len(self.recipes)))
        extend_rows(rows, self.recipes, self.lookups, extended)
        return extended

    def extend_small(self, table: DenseTable) -> DenseTable:
        """`extend` for a few rows."""
        extended = self.extend_few(table.matrix())
        self._extract(table, extended[:, self.n_columns :])
        return DenseTable((extended,))
