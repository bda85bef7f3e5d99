"""Find the leaf of each row of binned data, for training and prediction alike."""

from collections.abc import Callable

import numpy as np

from stagewise.data.bins import ROW_BLOCK, Bins, Chunk, DenseBins
from stagewise.runtime.arrays import Array, Record, record_type
from stagewise.runtime.jit import helper
from stagewise.runtime.scalars import stack_words
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Job, Team
from stagewise.runtime.vectors import Vector, as_signed, load, prefetch, splat, store, where

_MOST_LEAVES_IN_A_SWEEP = 768  # with more, walking costs less
_ROWS_PER_SWEEP = 128  # as many as stay in registers
_LEVELS_PER_CHECK = 4
_BLOCKS_PER_TASK = 8

# A split in terms of bins. A row goes right if `bin - lowest`, which wraps around, exceeds `span`.
ROUTE = record_type(
    children=(np.int32, 2),  # a split's index in its tree, or ~leaf
    column=np.uint32,
    span=np.uint32,
    lowest=np.uint16,  # 1 sends bin 0, the missing values, to the right
    first=np.uint16,  # these three serve only trees that are swept
    middle=np.uint16,
    n_splits=np.uint16,  # in its subtree
)
# A node of a tree that is walked. The right child follows `left`; `leaf` is negative for a split.
STEP = record_type(
    column=np.uint32, lowest=np.uint32, span=np.uint32, left=np.uint32, leaf=np.int32
)


@helper
def set_route(route: Record, split: Record, index: int, column: int, last_left_bin: int) -> None:
    first, middle, stop = np.int64(split.first), np.int64(split.middle), np.int64(split.stop)
    route.children[0] = index + 1 if middle - first > 1 else ~first
    route.children[1] = index + middle - first if stop - middle > 1 else ~middle
    route.column, route.first, route.middle = column, first, middle
    route.n_splits, route.lowest = stop - first - 1, 1 - split.missing_left
    route.span = last_left_bin - route.lowest


@helper
def lay_steps(routes: Array, steps: Array) -> None:
    """Lay a large tree out to be walked from step 0. Split `i` leads to 2i + 1 and 2i + 2."""
    for at in range(2 * len(routes) + 1 if len(routes) >= _MOST_LEAVES_IN_A_SWEEP else 0):
        step, node = steps[at], routes[(at - 1) // 2].children[(at - 1) % 2] if at else 0
        route = routes[max(node, 0)]
        step.column, step.lowest, step.leaf = route.column, route.lowest, ~node
        step.span, step.left = (np.int64(route.span), 2 * node + 1) if node >= 0 else (-1, at)


def router(
    bins: Bins, n_leaves: Array, routes: Array, leaves: Array, team: Team
) -> Callable[[], None]:
    """A job that fills `leaves`, which is padded to whole blocks, for the tree then in `routes`.

    `n_leaves` has one element.
    """
    steps = np.empty(2 * len(routes) + 1, STEP)

    def bind(chunk: Chunk, routes: Array) -> Job:
        tree, n_tasks = (
            (n_leaves, routes, steps),
            -(-chunk.n_rows // (ROW_BLOCK * _BLOCKS_PER_TASK)),
        )
        return team.bind(_prepare, 1, *tree) + team.bind(
            _route, n_tasks, chunk, *tree, leaves[chunk.start :]
        )

    def chunk_by_chunk() -> None:
        own = routes[: n_leaves[0] - 1].copy()
        features, own["column"] = np.unique(own["column"], return_inverse=True)
        for chunk in bins.chunks(features, team):
            bind(chunk, own)()

    return bind(bins.whole, routes) if isinstance(bins, DenseBins) else chunk_by_chunk


@Task
def _prepare(_: int, worker: int, n_leaves: Array, routes: Array, steps: Array) -> None:
    lay_steps(routes[: n_leaves[0] - 1], steps)


@Task
def _route(
    index: int,
    worker: int,
    chunk: Chunk,
    n_leaves: Array,
    routes: Array,
    steps: Array,
    leaves: Array,
) -> None:
    first, routes, columns = (
        index * ROW_BLOCK * _BLOCKS_PER_TASK,
        routes[: n_leaves[0] - 1],
        chunk.columns,
    )
    for start in range(first, min(first + ROW_BLOCK * _BLOCKS_PER_TASK, chunk.n_rows), ROW_BLOCK):
        for route in routes[:64]:  # there are too many columns for the hardware to foresee
            for line in range(ROW_BLOCK, 2 * ROW_BLOCK, 64):
                prefetch(columns, route.column * columns.shape[1] + start + line)
        route_block(columns, start, routes, steps, leaves[start:])


@helper
def route_block(columns: Array, start: int, routes: Array, steps: Array, leaves: Array) -> None:
    """Write the leaves of one block of rows, from row `start`, to the front of `leaves`."""
    if len(routes) < _MOST_LEAVES_IN_A_SWEEP:
        _sweep(columns, start, routes, leaves)
    else:
        _walk(columns, start, steps, leaves)


@helper
def _advance(columns: Array, start: int, route: Record, reached: Vector) -> Vector:
    """Apply a split to a vector of rows, each known by the first leaf that it can still reach."""
    half_range = 1 << (8 * columns.itemsize - 1)  # turns the comparison into a faster signed one
    bins = load(columns, route.column * columns.shape[1] + start, _ROWS_PER_SWEEP)
    goes_right = as_signed(bins + (half_range - route.lowest)) > half_range + route.span
    return where(goes_right & (reached == route.first), route.middle, reached)


@helper
def _sweep(columns: Array, start: int, routes: Array, leaves: Array) -> None:
    """Try every split on all rows. In a subtree of up to 256 leaves, a byte tells them apart."""
    for offset in range(0, ROW_BLOCK, _ROWS_PER_SWEEP):
        reached, index = splat(np.uint16(0), _ROWS_PER_SWEEP), 0
        while index < len(routes):
            top = routes[np.uint64(index)]
            if top.n_splits > 255:
                reached, index = _advance(columns, start + offset, top, reached), index + 1
                continue
            low, subtree = splat(np.uint8(top.first), _ROWS_PER_SWEEP), routes[index:]
            for position in range(top.n_splits):
                low = _advance(columns, start + offset, subtree[position], low)
            reached = where(reached == top.first, reached + (low - top.first), reached)
            index += top.n_splits
        store(leaves, offset, reached)


@helper
def _walk(columns: Array, start: int, steps: Array, leaves: Array) -> None:
    """Move eight rows down side by side, so that their loads overlap. A leaf leads to itself."""
    stride, at = np.uint64(columns.shape[1]), stack_words(8)
    for first in range(0, ROW_BLOCK, 8):
        bins = columns.reshape(-1)[start + first :]
        for row in range(8):
            at[row] = 0
        unfinished = -1
        while unfinished < 0:
            for _ in range(_LEVELS_PER_CHECK):
                for row in range(8):
                    step = steps[at[row]]
                    bin_ = bins[step.column * stride + np.uint64(row)]
                    at[row] = step.left + np.uint32(np.uint32(bin_ - step.lowest) > step.span)
            unfinished = 0
            for row in range(8):
                leaves[first + row] = leaf = steps[at[row]].leaf
                unfinished |= leaf
