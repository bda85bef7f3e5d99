"""Features derived from a table's columns. Trees see the columns first, and then these."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np

from stagewise.data.extractors import Extractor, are_same
from stagewise.data.table import DenseTable, Piece, Table, as_dense
from stagewise.data.trend import Trend
from stagewise.runtime.arrays import Array, Record, record_type
from stagewise.runtime.jit import helper, kernel
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Team

_ROWS_PER_READ, _ROWS_PER_TASK = 65_536, 1024
N_QUANTILES = 32


class Operation(IntEnum):
    """On the columns x = `first` and y = `second`. Results are rounded to float32."""

    LOOKUP = 0  # lookups[start + 1 + x] for a category's code; lookups[start] if it is missing
    CYCLE = 1  # (x + a) mod b: the time of day or of the week
    SUM = 2  # (x - a)·c + (y - b)·d
    PRODUCT = 3  # (x - a)·c · (y - b)·d
    RATIO = 4  # (x - a)·c / ((y - b)·d)
    CALENDAR = 5  # b · month + day of the month, at the time x + a
    EXTRACT = 6  # the feature numbered a of extractors[start], whose first column is x
    REWIND = 7  # x - a, which past a is wound back by whole periods b to below 0, and c more


LEARNT = (Operation.LOOKUP, Operation.EXTRACT)  # from the training rows. Only these have a role


class Role(IntEnum):
    """What a lookup holds for each level, or what an extractor makes."""

    UNSTATED = 0
    INDICATOR = 1
    MEAN = 2
    FREQUENCY = 3
    RANK = 4  # in the order that the column declares
    LEVELS = 5  # a code below b ≤ 255, or NaN. Trees split these into sets
    LENGTH = 6
    WORD_FIT = 7
    WORD_MEANS = 8
    TOPIC = 9
    JOINT_COUNT = 10
    JOINT_MEAN = 11
    LINEAR_FIT = 12
    COMPONENT = 13


RECIPE = record_type(
    operation=np.int64,
    first=np.int64,
    second=np.int64,  # the same as `first`, for a feature of one column
    start=np.int64,
    a=np.float64,
    b=np.float64,
    c=np.float64,
    d=np.float64,
    role=np.int64,
)
DAY = 86_400.0
_ROLE_WORDS = {
    Role.UNSTATED: "level statistics",
    Role.INDICATOR: "indicators",
    Role.MEAN: "target means",
    Role.FREQUENCY: "frequency",
    Role.RANK: "declared order",
    Role.LEVELS: "sets of levels",
    Role.LENGTH: "length",
    Role.WORD_FIT: "fit to words",
    Role.WORD_MEANS: "target means of words",
    Role.TOPIC: "topics",
    Role.JOINT_COUNT: "combinations",
    Role.JOINT_MEAN: "combinations",
    Role.LINEAR_FIT: "linear fit",
    Role.COMPONENT: "components",
}


def recipe(operation: Operation, first: int, second: int | None = None, **fields: float) -> Array:
    """One element of `RECIPE`."""
    made = np.zeros(1, RECIPE)
    made["operation"], made["first"] = operation, first
    made["second"] = first if second is None else second
    for name, value in fields.items():
        made[name] = value
    return made


def join_recipes(recipes: Iterable[Array]) -> Array:
    return np.frombuffer(bytearray().join(each.tobytes() for each in recipes), RECIPE)


def in_words(made: Record) -> str:
    """What kind of feature a recipe makes."""
    if made["operation"] in LEARNT:
        return _ROLE_WORDS[made["role"]]
    if made["operation"] == Operation.CYCLE:
        return "time of " + {DAY: "day", 7 * DAY: "week"}.get(made["b"], "year")
    if made["operation"] == Operation.CALENDAR:
        return "month and day" if made["b"] else "day of month" + " a week later" * bool(made["a"])
    if made["operation"] == Operation.REWIND:
        return "earlier seasons for later dates"
    return "days between dates" if is_gap(made) else "pairs"


def is_gap(made: Record) -> bool:
    """Whether it is the days from the time y to the time x."""
    return (made["operation"], made["a"], made["c"]) == (Operation.SUM, 0, 1 / DAY)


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
        _extend_few(rows, self.recipes, self.lookups, extended)
        return extended

    def extend_small(self, table: DenseTable) -> DenseTable:
        """`extend` for a few rows."""
        extended = self.extend_few(table.matrix())
        self._extract(table, extended[:, self.n_columns :])
        return DenseTable((extended,))


def derive(recipes: Array, lookups: Array, table: Piece, team: Team) -> Array:
    """The recipes' values, as (rows, recipes)."""
    own, derived = recipes.copy(), np.empty((len(recipes), table.n_rows), np.float32)
    needed, positions = np.unique([recipes["first"], recipes["second"]], return_inverse=True)
    own["first"], own["second"] = positions.reshape(2, -1)
    for start in range(0, table.n_rows, _ROWS_PER_READ):
        rows = slice(start, min(start + _ROWS_PER_READ, table.n_rows))
        columns = table.block(needed, rows)
        team.run(
            _derive, -(-columns.shape[1] // _ROWS_PER_TASK), columns, own, lookups, start, derived
        )
    return derived.T


@helper
def _month_and_day(seconds: float) -> tuple[float, float]:
    """In the Gregorian calendar. Years are counted from 1 March, which puts the leap day last."""
    days = np.floor(seconds / DAY) + 719_468  # since 1 March of the year 0
    days -= np.floor(days / 146_097) * 146_097  # the calendar repeats after 400 years
    days -= min(np.floor(days / 36_524), 3) * 36_524  # whole centuries
    days -= np.floor(days / 1461) * 1461  # whole runs of four years
    days -= min(np.floor(days / 365), 3) * 365
    months = np.floor((5 * days + 2) / 153)  # their lengths repeat after five, or 153 days
    return months + (3 if months < 10 else -9), days - np.floor((153 * months + 2) / 5) + 1


@helper
def feature_value(made: Record, x: float, y: float, lookups: Array) -> np.float32:
    if made.operation == Operation.LOOKUP:
        return lookups[made.start + (np.int64(x) + 1 if x == x else 0)]
    if made.operation == Operation.EXTRACT:  # filled in afterwards
        return np.float32(np.nan)
    if made.operation == Operation.REWIND:
        since = x - made.a
        return np.float32(
            since - (np.ceil(since / made.b) + made.c) * made.b if since > 0 else since
        )
    if made.operation == Operation.CYCLE:
        return np.float32(x + made.a - np.floor((x + made.a) / made.b) * made.b)
    if made.operation == Operation.CALENDAR:
        month, day = _month_and_day(x + made.a)
        return np.float32(made.b * month + day)
    x, y = (x - made.a) * made.c, (y - made.b) * made.d
    if made.operation == Operation.SUM:
        return np.float32(x + y)
    return np.float32(x * y if made.operation == Operation.PRODUCT else x / y)


@Task
def _derive(
    index: int,
    worker: int,
    columns: Array,
    recipes: Array,
    lookups: Array,
    start: int,
    derived: Array,
) -> None:
    first = index * _ROWS_PER_TASK
    for number in range(len(recipes)):
        made, out = recipes[number], derived[number, start + first :]
        xs, ys = (
            columns[made.first, first : first + _ROWS_PER_TASK],
            columns[made.second, first:],
        )
        for row in range(len(xs)):
            out[row] = feature_value(made, xs[row], ys[row], lookups)


@kernel
def _extend_few(rows: Array, recipes: Array, lookups: Array, extended: Array) -> None:
    for row in range(len(rows)):
        out = extended[row]
        for column in range(rows.shape[1]):
            out[column] = rows[row, column]
        for number in range(len(recipes)):
            made = recipes[number]
            out[rows.shape[1] + number] = feature_value(
                made, out[made.first], out[made.second], lookups
            )
