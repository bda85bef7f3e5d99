"""Find the leaf of each row of binned data, for training and prediction alike.

A route is a split as six integers, with the meanings that `model.routing.ROUTE` gives them.
"""

import numpy as np

from stagewise.backends.cuda import device
from stagewise.backends.cuda.bins import DeviceBins
from stagewise.backends.cuda.blocks import grid_items
from stagewise.backends.cuda.device import DeviceArray, Kernel, Mailbox
from stagewise.backends.cuda.porting import device_function, int64
from stagewise.runtime.arrays import Array
from stagewise.runtime.bit_sets import SET_BYTES, contains
from stagewise.tree.grown import GrownTree

COLUMN, LAST_LEFT, MISSING_LEFT, LEVEL_SET, CHILDREN = range(5)
ROUTE_WORDS = 6


def pack_routes(routes: Array) -> Array:
    """(split, ROUTE_WORDS)."""
    last_left = routes["span"].astype(np.int32) + routes["lowest"]
    words = (routes["column"], last_left, routes["lowest"] == 0, routes["level_set"])
    return np.column_stack([*words, routes["children"]]).astype(np.int32)


@device_function
def goes_left(
    bins: DeviceArray, row_start: int, routes: DeviceArray, at: int, sets: DeviceArray
) -> bool:
    """For the row whose bins start at `row_start`, and the route that starts at `at`."""
    bin_, level_set = int64(bins[row_start + routes[at + COLUMN]]), routes[at + LEVEL_SET]
    if level_set >= 0:
        return contains(sets[int64(level_set) * SET_BYTES :], bin_)
    return routes[at + MISSING_LEFT] != 0 if bin_ == 0 else bin_ <= routes[at + LAST_LEFT]


@device_function
def find_leaf(
    bins: DeviceArray, row_start: int, routes: DeviceArray, first: int, stop: int, sets: DeviceArray
) -> int:
    """In the tree of the routes from `first` up to `stop`."""
    node = 0 if stop > first else ~0
    while node >= 0:
        at = (first + node) * ROUTE_WORDS
        side = 0 if goes_left(bins, row_start, routes, at, sets) else 1
        node = int64(routes[at + CHILDREN + side])
    return ~node


class Router:
    """Routes a table's rows through one tree after another."""

    def __init__(self, bins: DeviceBins) -> None:
        self._bins, self._routes, self._sets = bins, Mailbox(np.int32), Mailbox(np.uint8)

    def route(self, tree: GrownTree, leaves: DeviceArray) -> None:
        bins, n_splits = self._bins, tree.n_leaves.item() - 1
        routes = self._routes.send(pack_routes(tree.routes[:n_splits]))
        n_sets = tree.routes["level_set"][:n_splits].max(initial=-1) + 1
        splits = (routes, n_splits, self._sets.send(tree.level_sets[:n_sets]))
        _route(
            device.blocks_for(bins.n_rows), bins.bins, bins.n_rows, bins.n_columns, *splits, leaves
        )


@Kernel
def _route(
    bins: DeviceArray,
    n_rows: int,
    n_columns: int,
    routes: DeviceArray,
    n_splits: int,
    sets: DeviceArray,
    leaves: DeviceArray,
) -> None:
    for row in grid_items(n_rows):
        leaves[row] = find_leaf(bins, row * n_columns, routes, 0, n_splits, sets)
