"""Trees as a table, with a row for each node."""

import itertools
from typing import NamedTuple

import numpy as np
import polars as pl

from stagewise.boosting.results import Fitted
from stagewise.explain.conditions import Describer
from stagewise.model.forest import Forest
from stagewise.runtime.arrays import Array


class Node(NamedTuple):
    """A row of the dump. A tree's nodes are numbered in preorder."""

    tree: int
    round: int
    node: int
    depth: int
    cover: float
    leaf: int | None
    value: list[float] | float | None  # a list if the tree adds to several scores
    left: int | None
    right: int | None
    feature: str | None
    condition: str | None  # rows that meet it go left
    threshold: float | None
    categories: list[str] | None
    missing_left: bool | None
    gain: float | None
    right_condition: str | None


_CONDITION_COLUMNS = {  # in the order of a `Condition`'s fields
    "feature": pl.String(),
    "condition": pl.String(),
    "right_condition": pl.String(),
    "threshold": pl.Float64(),
    "categories": pl.List(pl.String),
    "missing_left": pl.Boolean(),
}


def dump_trees(fitted: Fitted, forest: Forest) -> pl.DataFrame:
    """A frame with the columns of `Node`."""
    splits, n_splits = forest.splits, np.diff(forest.starts)
    # (trees + 1,): where each tree's leaves start among the forest's, and its nodes among the rows
    leaf_starts = forest.first_leaves
    node_starts = forest.starts + leaf_starts

    # (splits,): each split's run of the forest's leaves. In preorder, a split comes after the
    # earlier splits and the leaves to its left.
    offsets = np.repeat(leaf_starts[:-1], n_splits)
    first, middle, stop = (offsets + splits[name] for name in ("first", "middle", "stop"))
    is_split = np.zeros(node_starts[-1], bool)
    is_split[np.arange(len(splits)) + first] = True

    # (nodes,). Of the splits before a node, those whose leaves have not ended are its ancestors.
    tree = np.repeat(np.arange(forest.n_trees), 2 * n_splits + 1)
    row = np.arange(len(tree))
    splits_before = np.cumsum(is_split) - is_split
    leaves_before = row - splits_before
    splits_ended = np.cumsum(np.bincount(stop, minlength=leaf_starts[-1]))[leaves_before]
    node, stops = row - node_starts[tree], leaves_before + 1
    stops[is_split] = stop
    cover_before, cover_after = _running_covers(forest.covers, leaf_starts)

    every_node = {
        "tree": tree,
        "round": tree // forest.trees_per_round + 1,
        "node": node,
        "depth": splits_before - splits_ended,
        "cover": cover_after[stops - 1] - cover_before[leaves_before],
    }
    of_leaves = {"leaf": (leaves_before - leaf_starts[tree])[~is_split], "value": _values(forest)}
    of_splits = {
        "left": node[is_split] + 1,
        "right": node[is_split] + 2 * (middle - first),
        **_conditions(fitted, forest).to_dict(),
        "gain": forest.gains,
    }
    return pl.DataFrame(
        every_node
        | _spread(pl.DataFrame(of_leaves), ~is_split)
        | _spread(pl.DataFrame(of_splits), is_split)
    ).select(Node._fields)


def tree_nodes(fitted: Fitted, forest: Forest, index: int) -> list[Node]:
    """The dump's rows for one tree."""
    before, place = divmod(index, forest.trees_per_round)
    own = dump_trees(fitted, forest.rounds(before, before + 1)).filter(tree=place)
    return [Node(*row)._replace(tree=index, round=before + 1) for row in own.iter_rows()]


def _running_covers(covers: Array, leaf_starts: Array) -> tuple[Array, Array]:
    """(leaves,) twice: the weight in a tree's leaves up to each leaf, without it and with it."""
    before, after = np.zeros(len(covers)), np.empty(len(covers))
    for first, stop in itertools.pairwise(leaf_starts.tolist()):
        after[first:stop] = np.cumsum(covers[first:stop])
        before[first + 1 : stop] = after[first : stop - 1]
    return before, after


def _values(forest: Forest) -> pl.Series:
    values = np.asarray(forest.values, np.float64)
    flat = pl.Series(values.ravel())
    return flat if values.shape[1] == 1 else flat.reshape(values.shape).arr.to_list()


def _conditions(fitted: Fitted, forest: Forest) -> pl.DataFrame:
    """A row for each split. Most splits repeat another, whose description they share."""
    splits, by_levels = forest.splits, forest.splits["by_levels"]
    sets, set_numbers = np.unique(forest.level_sets, axis=0, return_inverse=True)
    level_set = np.full(len(splits), -1)  # (splits,): a row of `sets`, for those by levels
    level_set[by_levels] = set_numbers.ravel()
    keys = pl.DataFrame(
        {
            "feature": splits["feature"],
            "threshold": splits["threshold"].view(np.int64),  # as bits: -0.0 is written otherwise
            "missing_left": splits["missing_left"],
            "level_set": level_set,
        }
    )
    first_alike = keys.with_row_index().select(pl.col("index").first().over(keys.columns))
    firsts, which = np.unique(first_alike["index"].to_numpy(), return_inverse=True)
    their_sets = sets[level_set[firsts[by_levels[firsts]]]]
    distinct = Describer(fitted).conditions(splits[firsts], their_sets)
    columns = {name: [each[at] for each in distinct] for at, name in enumerate(_CONDITION_COLUMNS)}
    return pl.DataFrame(columns, schema=_CONDITION_COLUMNS)[which]


def _spread(frame: pl.DataFrame, marked: Array) -> dict[str, pl.Series]:
    """The frame's columns, with its rows in the marked places and nulls between them."""
    places = pl.Series(np.cumsum(marked) - 1).set(pl.Series(~marked), None)
    return frame.select(pl.all().gather(places)).to_dict()
