"""Trees as a table, with conditions in terms of the user's columns and categories."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from stagewise.boosting.run import Fitted
from stagewise.data.cells import Kind
from stagewise.data.features import Operation
from stagewise.model.forest import Forest
from stagewise.runtime.arrays import Record

_CYCLE_NAMES = {86_400: "day", 604_800: "week"}
_LEVELS_SHOWN = 8


class Node(NamedTuple):
    """A row of the dump. A tree's nodes are numbered in preorder."""

    tree: int
    round: int
    node: int
    depth: int
    cover: float
    leaf: int | None = None
    value: list[float] | None = None
    left: int | None = None
    right: int | None = None
    feature: str | None = None
    condition: str | None = None  # rows that meet it go left
    threshold: float | None = None
    categories: list[str] | None = None
    missing_left: bool | None = None
    gain: float | None = None


def dump_trees(fitted: Fitted, forest: Forest) -> Any:
    import polars as pl

    whole, real, text = pl.Int64, pl.Float64, pl.String
    kinds = (
        whole,
        whole,
        whole,
        whole,
        real,
        whole,
        pl.List(real),
        whole,
        whole,
        text,
        text,
        real,
        pl.List(text),
        pl.Boolean,
        real,
    )
    describe = Describer(fitted)
    nodes = [node for tree in range(forest.n_trees) for node in tree_nodes(forest, tree, describe)]
    columns = {name: [node[at] for node in nodes] for at, name in enumerate(Node._fields)}
    frame = pl.DataFrame(columns, schema=dict(zip(Node._fields, kinds, strict=True)))
    return (
        frame.with_columns(pl.col("value").list.first()) if forest.values.shape[1] == 1 else frame
    )


def tree_nodes(forest: Forest, index: int, describe: "Describer") -> Iterator[Node]:
    tree, number = forest.tree(index), 0
    splits, gains, values = tree.splits.tolist(), tree.gains.tolist(), tree.values.tolist()
    before = [0.0, *np.cumsum(tree.covers).tolist()]
    pending = [(0, 0, len(values), 0)]  # the split that would own a run of leaves, and its depth
    while pending:
        at, first, stop, depth = pending.pop()
        common = (
            index,
            index // forest.trees_per_round + 1,
            number,
            depth,
            before[stop] - before[first],
        )
        if stop - first == 1:
            yield Node(*common, first, values[first])
        else:
            threshold, feature, _, middle, _, missing_left = splits[at]
            children = (number + 1, number + 2 * (middle - first))
            test: Any = describe(feature, threshold, missing_left)
            yield Node._make((*common, None, None, *children, *test, gains[at]))
            pending += [
                (at + middle - first, middle, stop, depth + 1),
                (at + 1, first, middle, depth + 1),
            ]
        number += 1


class Describer:
    """Gives a split's feature, condition, threshold, categories and missing direction."""

    def __init__(self, fitted: Fitted) -> None:
        self._schema, self._features = fitted.schema, fitted.features
        self._names = [*self._schema.labels, *map(self._recipe_name, self._features.recipes)]

    def __call__(
        self, feature: int, threshold: float, missing_left: bool
    ) -> tuple[str, str, float | None, list[str] | None, bool]:
        name, column = self._names[feature], self._features.sources[feature, 0]
        field = self._schema.fields[column]
        if field.kind == Kind.CATEGORY:
            start = self._features.recipes["start"][feature - self._features.n_columns]
            left = (
                self._features.lookups[start : start + len(field.levels) + 1].astype(float)
                <= threshold
            )
            inside, outside = (
                [field.levels[at] for at in np.flatnonzero(side[1:])] for side in (left, ~left)
            )
            negated = len(outside) < len(inside)
            shown = outside if negated else inside
            listed = ", ".join(shown[:_LEVELS_SHOWN]) + ", …" * (len(shown) > _LEVELS_SHOWN)
            return name, f"{name} {'not ' * negated}in {{{listed}}}", None, inside, bool(left[0])
        if threshold == np.inf:
            return name, f"{name} is present", threshold, None, missing_left
        bound = f"{threshold:.6g}"
        if field.kind == Kind.TIME and feature == column and abs(threshold) < 1e15:
            bound = str(np.datetime64(int(np.floor(threshold)), "s"))
        return name, f"{name} ≤ {bound}", threshold, None, missing_left

    def _recipe_name(self, recipe: Record) -> str:
        x, y = self._schema.labels[recipe["first"]], self._schema.labels[recipe["second"]]
        if recipe["operation"] == Operation.LOOKUP:
            return x
        if recipe["operation"] == Operation.CYCLE:
            return f"seconds into the {_CYCLE_NAMES.get(recipe['b'], 'year')} of {x}"
        symbol = {
            Operation.SUM: "+" if recipe["d"] > 0 else "−",
            Operation.PRODUCT: "×",
            Operation.RATIO: "/",
        }
        return (
            f"{_scaled(x, recipe['a'], recipe['c'])} {symbol[recipe['operation']]} "
            f"{_scaled(y, recipe['b'], abs(recipe['d']))}"
        )


def _scaled(name: str, centre: float, scale: float) -> str:
    shifted = f"({name} {'−' if centre > 0 else '+'} {abs(centre):.4g})" if centre else name
    return f"({scale:.3g}·{shifted})"
