"""Features derived from a table's columns. Trees see the columns first, and then these."""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np

from stagewise.data.table import DenseTable, Piece, Table, as_dense
from stagewise.runtime.arrays import Array, Record, record_type
from stagewise.runtime.jit import helper, kernel
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Team

_ROWS_PER_READ, _ROWS_PER_TASK = 65_536, 1024


class Operation(IntEnum):
    """On the columns x = `first` and y = `second`. Results are rounded to float32."""

    LOOKUP = 0  # lookups[start + 1 + x] for a category's code; lookups[start] if it is missing
    CYCLE = 1  # (x + a) mod b: the time of day, of the week or of the year
    SUM = 2  # (x - a)·c + (y - b)·d
    PRODUCT = 3  # (x - a)·c · (y - b)·d
    RATIO = 4  # (x - a)·c / ((y - b)·d)


RECIPE = record_type(
    operation=np.int64,
    first=np.int64,
    second=np.int64,  # the same as `first`, for a feature of one column
    start=np.int64,
    a=np.float64,
    b=np.float64,
    c=np.float64,
    d=np.float64,
)


@dataclass(frozen=True)
class Features:
    n_columns: int
    categories: tuple[int, ...] = ()  # columns of codes, which trees see only through lookups
    recipes: Array = field(default_factory=lambda: np.empty(0, RECIPE))
    lookups: Array = field(default_factory=lambda: np.empty(0, np.float32))

    @cached_property
    def sources(self) -> Array:
        """The two columns behind each feature. They are the same unless it is a pair."""
        own = np.arange(self.n_columns)
        return np.c_[np.r_[own, self.recipes["first"]], np.r_[own, self.recipes["second"]]]

    @cached_property
    def usable(self) -> Array:
        return np.delete(np.arange(len(self.sources)), self.categories)

    def plus(self, recipes: Array) -> Self:
        joined = np.concatenate([self.recipes, recipes], dtype=RECIPE)
        return type(self)(self.n_columns, self.categories, joined, self.lookups)

    def same_as(self, other: Self) -> bool:
        own, others = ((each.recipes.tobytes(), each.lookups.tobytes()) for each in (self, other))
        return own == others

    def credit(self, by_feature: Array) -> Array:
        """Amounts by feature, along the first axis, as amounts by column. A pair shares equally."""
        by_column = by_feature[: self.n_columns].copy()
        for sources in self.sources[self.n_columns :].T:
            np.add.at(by_column, sources, by_feature[self.n_columns :] / 2)
        return by_column

    def extend(self, table: Table, team: Team) -> Table:
        """The table with the derived features after its columns."""
        return widen(table, self.recipes, self.lookups, team)

    def extend_few(self, rows: Array) -> Array:
        """`extend` for a small float array, in one compiled call."""
        if not len(self.recipes):
            return rows
        extended = np.empty((len(rows), self.n_columns + len(self.recipes)))
        _extend_few(rows, self.recipes, self.lookups, extended)
        return extended


def widen(table: Table, recipes: Array, lookups: Array, team: Team) -> Table:
    """The table with the recipes' values after its columns."""

    def widened(piece: Piece, _: slice) -> Piece:
        dense = as_dense(piece)
        return dense.widened(derive(recipes, lookups, dense, team))

    return table.changed(widened, table.n_features + len(recipes)) if len(recipes) else table


def derive(recipes: Array, lookups: Array, table: DenseTable, team: Team) -> Array:
    """The recipes' values, as (rows, recipes)."""
    own, derived = recipes.copy(), np.empty((len(recipes), table.n_rows), np.float32)
    needed, positions = np.unique([recipes["first"], recipes["second"]], return_inverse=True)
    own["first"], own["second"] = positions.reshape(2, -1)
    parts = np.searchsorted(table.part_starts, needed, side="right") - 1
    for start in range(0, table.n_rows, _ROWS_PER_READ):
        rows = slice(start, min(start + _ROWS_PER_READ, table.n_rows))
        columns = np.empty((len(needed), rows.stop - start))
        for column, feature, part in zip(columns, needed, parts, strict=True):
            column[:] = table.read(table.parts[part][:, feature - table.part_starts[part]], rows)
        team.run(
            _derive, -(-columns.shape[1] // _ROWS_PER_TASK), columns, own, lookups, start, derived
        )
    return derived.T


@helper
def _value(recipe: Record, x: float, y: float, lookups: Array) -> np.float32:
    if recipe.operation == Operation.LOOKUP:
        return lookups[recipe.start + (np.int64(x) + 1 if x == x else 0)]
    if recipe.operation == Operation.CYCLE:
        return np.float32(x + recipe.a - np.floor((x + recipe.a) / recipe.b) * recipe.b)
    x, y = (x - recipe.a) * recipe.c, (y - recipe.b) * recipe.d
    if recipe.operation == Operation.SUM:
        return np.float32(x + y)
    return np.float32(x * y if recipe.operation == Operation.PRODUCT else x / y)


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
        recipe, out = recipes[number], derived[number, start + first :]
        xs, ys = (
            columns[recipe.first, first : first + _ROWS_PER_TASK],
            columns[recipe.second, first:],
        )
        for row in range(len(xs)):
            out[row] = _value(recipe, xs[row], ys[row], lookups)


@kernel
def _extend_few(rows: Array, recipes: Array, lookups: Array, extended: Array) -> None:
    for row in range(len(rows)):
        out = extended[row]
        for column in range(rows.shape[1]):
            out[column] = rows[row, column]
        for number in range(len(recipes)):
            recipe = recipes[number]
            out[rows.shape[1] + number] = _value(
                recipe, out[recipe.first], out[recipe.second], lookups
            )
