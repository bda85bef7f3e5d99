"""Trees as a table, with a row for each node."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from stagewise.boosting.results import Fitted
from stagewise.explain.conditions import Describer
from stagewise.model.forest import Forest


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

    kinds: dict[str, Any] = dict.fromkeys(Node._fields, pl.Int64)
    kinds |= dict.fromkeys(("cover", "threshold", "gain"), pl.Float64)
    kinds |= dict.fromkeys(("feature", "condition"), pl.String)
    kinds |= {"value": pl.List(pl.Float64), "categories": pl.List(pl.String)}
    kinds |= {"missing_left": pl.Boolean}
    describer = Describer(fitted)
    nodes = [node for tree in range(forest.n_trees) for node in tree_nodes(forest, tree, describer)]
    columns = {name: [node[at] for node in nodes] for at, name in enumerate(Node._fields)}
    frame = pl.DataFrame(columns, schema=kinds)
    return (
        frame.with_columns(pl.col("value").list.first()) if forest.values.shape[1] == 1 else frame
    )


def tree_nodes(forest: Forest, index: int, describer: Describer) -> Iterator[Node]:
    tree, number = forest.tree(index), 0
    middles, conditions = tree.splits["middle"].tolist(), describer.conditions(tree)
    gains, values = tree.gains.tolist(), tree.values.tolist()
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
            middle = middles[at]
            children = (number + 1, number + 2 * (middle - first))
            yield Node._make((*common, None, None, *children, *conditions[at], gains[at]))
            pending += [
                (at + middle - first, middle, stop, depth + 1),
                (at + 1, first, middle, depth + 1),
            ]
        number += 1
