"""Find the leaf of each row of binned data, for training and prediction alike."""

import numpy as np

from stagewise.data.bins import ROW_BLOCK, Bins, Chunk, DenseBins
from stagewise.model.sieve import (
    MOST_SIFTED_SPLITS,
    Sieve,
    allocate_gates,
    allocate_sieve,
    answer,
    lay_gates,
    sift,
)
from stagewise.model.walk import STEP, lay_steps, walk
from stagewise.runtime.arrays import CACHE_LINE, Array, Record, record_type
from stagewise.runtime.jit import helper
from stagewise.runtime.jobs import Job, Step
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Team
from stagewise.runtime.vectors import prefetch

_ROWS_PER_TASK = 4 * ROW_BLOCK
_PREFETCHED_SPLITS = 64

# A split in terms of bins. A row goes right if `bin - lowest`, which wraps around, exceeds `span`;
# or, under a split by levels, if its bin is not in the set.
ROUTE = record_type(
    children=(np.int32, 2),  # a split's index in its tree, or ~leaf
    column=np.uint32,
    span=np.uint32,
    level_set=np.int32,  # its row in the array of sets, or -1
    lowest=np.uint8,  # 1 sends bin 0, the missing values, to the right
    first=np.uint16,  # these three serve only trees that are sifted
    middle=np.uint16,
    stop=np.uint16,
)


@helper
def set_route(route: Record, split: Record, index: int, column: int, last_left_bin: int) -> None:
    """Restate a SPLIT, number `index` of its tree, in terms of a column of bins."""
    first, middle, stop = np.int64(split.first), np.int64(split.middle), np.int64(split.stop)
    route.children[0] = index + 1 if middle - first > 1 else ~first
    route.children[1] = index + middle - first if stop - middle > 1 else ~middle
    route.first, route.middle, route.stop = first, middle, stop
    route.column, route.lowest = column, 0 if split.missing_left else 1
    route.span = last_left_bin - route.lowest


@helper
def lay_tree(routes: Array, gates: Array, steps: Array) -> None:
    """Make a tree ready to be sifted or, if it is too large, walked."""
    if len(routes) > MOST_SIFTED_SPLITS:
        lay_steps(routes, steps)
    else:
        lay_gates(routes, gates)


def router(
    bins: Bins, n_leaves: Array, routes: Array, level_sets: Array, leaves: Array, team: Team
) -> Step:
    """A job that fills `leaves`, which is padded to whole blocks, for the tree then in `routes`.

    `n_leaves` is (1,), `routes` is (most splits,) of ROUTE, and `level_sets` is (sets, SET_BYTES).
    """
    gates, steps = allocate_gates(len(routes)), np.empty(2 * len(routes) + 1, STEP)
    sieve = allocate_sieve(min(len(routes), MOST_SIFTED_SPLITS), len(routes), team.size)

    def bind(chunk: Chunk, routes: Array) -> Job:
        tree, n_tasks = (n_leaves, routes, gates, steps), -(-chunk.n_rows // _ROWS_PER_TASK)
        route = team.bind(_route, n_tasks, chunk, *tree, level_sets, sieve, leaves[chunk.start :])
        return team.bind(_prepare, 1, *tree) + route

    def chunk_by_chunk() -> None:
        own = routes[: n_leaves[0] - 1].copy()
        features, own["column"] = np.unique(own["column"], return_inverse=True)
        for chunk in bins.chunks(features, team):
            bind(chunk, own)()

    return bind(bins.whole, routes) if isinstance(bins, DenseBins) else chunk_by_chunk


@Task
def _prepare(
    _: int, worker: int, n_leaves: Array, routes: Array, gates: Array, steps: Array
) -> None:
    """Lay out the tree that `routes` holds now."""
    lay_tree(routes[: n_leaves[0] - 1], gates, steps)


@Task
def _route(
    index: int,
    worker: int,
    chunk: Chunk,
    n_leaves: Array,
    routes: Array,
    gates: Array,
    steps: Array,
    level_sets: Array,
    sieve: Sieve,
    leaves: Array,
) -> None:
    """Write the leaves of a few blocks of the chunk's rows."""
    first, routes, columns = index * _ROWS_PER_TASK, routes[: n_leaves[0] - 1], chunk.columns
    for start in range(first, min(first + _ROWS_PER_TASK, chunk.n_rows), ROW_BLOCK):
        if len(routes) > MOST_SIFTED_SPLITS:
            walk(columns, start, steps, level_sets, leaves[start:])
            continue
        # Fetch the next block, since there are too many columns for the hardware to foresee.
        for route in routes[:_PREFETCHED_SPLITS]:
            for line in range(ROW_BLOCK, 2 * ROW_BLOCK, CACHE_LINE):
                prefetch(columns, route.column * columns.shape[1] + start + line)
        answer(columns, start, routes, level_sets, sieve.answers[worker])
        sift(gates[: len(routes)], sieve, worker, leaves[start:])
