"""Which rows are in which node.

A node's row numbers lie together in `order`, which has two halves. Partitioning a node moves them
to the same stretch of the other half: those that go left to its start, and the others to its end.
Their order there varies from run to run, which no sum depends on.
"""

import numpy as np
from numba import cuda

from stagewise.backends.cuda import device
from stagewise.backends.cuda.bins import DeviceBins
from stagewise.backends.cuda.blocks import TILE_ROWS, block_items, thread_items
from stagewise.backends.cuda.device import MOST_BLOCKS, DeviceArray, Kernel, Mailbox
from stagewise.backends.cuda.porting import int64
from stagewise.backends.cuda.routing import CHILDREN, goes_left
from stagewise.runtime.arrays import Array
from stagewise.tree.nodes import MISSING_RIGHT

# A slice of a node's rows, and what to do with them, as a row of integers. It ends in a route.
_START, _STOP, _NODE, _TO_START, _TO_STOP, _ROUTE = range(6)
_SLICE_WORDS = _ROUTE + CHILDREN


class Partition:
    def __init__(self, bins: DeviceBins, most_nodes: int) -> None:
        self.order = device.empty(2 * bins.n_rows, np.int32)
        self.emphases = device.empty(bins.n_rows, np.float64)  # `quantise` fills it
        self.bounds = np.zeros((most_nodes, 2), np.int64)  # (node): its start and stop in `order`
        self._bins, self._slices, self._moved = bins, Mailbox(np.int64), Mailbox(np.int64)
        self._sets = Mailbox(np.uint8)

    def sample(self) -> int:
        """Put the sampled rows in the root, and return how many there are."""
        whole = np.array([[0, self._bins.n_rows]])
        (count,) = self._divide(whole, whole, np.zeros((1, CHILDREN), int), np.empty(0), True)
        self.bounds[0] = 0, count
        return count

    def split(self, nodes: Array, splitting: Array) -> None:
        """Divide the rows of those nodes between their children, and count them."""
        parents, source, n_rows = nodes[splitting], self.bounds[splitting], self._bins.n_rows
        target = source + np.where(parents["depth"] % 2, -n_rows, n_rows)[:, None]
        sets = np.where(parents["by_levels"], np.arange(len(parents)), -1)
        routes = (parents["feature"], parents["bin"], parents["missing"] != MISSING_RIGHT, sets)
        levels = parents["left_levels"] if parents["by_levels"].any() else np.empty(0)
        middle = target[:, 0] + self._divide(source, target, np.column_stack(routes), levels, False)
        left, right = parents["left"], parents["left"] + 1
        self.bounds[left, 0], self.bounds[left, 1] = target[:, 0], middle
        self.bounds[right, 0], self.bounds[right, 1] = middle, target[:, 1]
        nodes["n_local_rows"][left] = middle - target[:, 0]
        nodes["n_local_rows"][right] = target[:, 1] - middle

    def _divide(
        self,
        source: Array,
        target: Array,
        routes: Array,
        sets: Array,
        is_sampling: bool,
    ) -> Array:
        """How many rows of each node went left."""
        slices, bins = cut_slices(source, MOST_BLOCKS, TILE_ROWS), self._bins
        nodes = slices[:, _NODE]
        listed = self._slices.send(np.column_stack([slices, target[nodes], routes[nodes]]))
        moved = self._moved.zeros(2 * len(source))
        work = (listed, len(slices), self._sets.send(sets), is_sampling, self.emphases)
        _partition(len(slices), bins.bins, bins.n_columns, *work, self.order, moved)
        return device.download(moved, len(source), 2)[:, 0]


def cut_slices(bounds: Array, wanted: int, least_rows: int) -> Array:
    """(slice, 3): for about `wanted` equal slices, the start, the stop and the row of `bounds`."""
    sizes = bounds[:, 1] - bounds[:, 0]
    size = max(-(-int(sizes.sum()) // (wanted * least_rows)), 1) * least_rows
    counts = -(-sizes // size)
    owners = np.repeat(np.arange(len(bounds)), counts)
    starts = bounds[owners, 0] + size * (
        np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
    )
    return np.column_stack([starts, np.minimum(starts + size, bounds[owners, 1]), owners])


@Kernel
def _partition(
    bins: DeviceArray,
    n_columns: int,
    slices: DeviceArray,
    n_slices: int,
    sets: DeviceArray,
    is_sampling: bool,
    emphases: DeviceArray,
    order: DeviceArray,
    moved: DeviceArray,
) -> None:
    """A tile at a time: sort its rows in shared memory, claim room on both sides, and copy them.

    `moved` is (node, 2): the rows sent left, and right. In sampling, the source is every row.
    """
    rows = cuda.shared.array(TILE_ROWS, np.int32)
    counts = cuda.shared.array(2, np.int32)
    claimed = cuda.shared.array(2, np.int64)
    for index in block_items(n_slices):
        own = index * _SLICE_WORDS
        for start in range(slices[own + _START], slices[own + _STOP], TILE_ROWS):
            size = min(TILE_ROWS, slices[own + _STOP] - start)
            cuda.syncthreads()
            for side in thread_items(0, 2):
                counts[side] = 0
            cuda.syncthreads()
            for position in thread_items(start, start + size):
                if is_sampling:
                    row, left = position, emphases[position] > 0
                else:
                    row = int64(order[position])
                    left = goes_left(bins, row * n_columns, slices, own + _ROUTE, sets)
                if left:
                    rows[cuda.atomic.add(counts, 0, 1)] = row
                else:
                    rows[size - 1 - cuda.atomic.add(counts, 1, 1)] = row
            cuda.syncthreads()
            for side in thread_items(0, 2):
                claimed[side] = cuda.atomic.add(moved, 2 * slices[own + _NODE] + side, counts[side])
            cuda.syncthreads()
            left_start = slices[own + _TO_START] + claimed[0]
            right_start = slices[own + _TO_STOP] - claimed[1] - size
            for at in thread_items(0, size):
                order[(left_start if at < counts[0] else right_start) + at] = rows[at]
