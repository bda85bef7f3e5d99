"""Which rows are in which node.

The table is cut into shards of consecutive rows. Each keeps its row numbers in its own stretch of
`order`, where a node's rows lie together and in ascending order.
"""

from typing import NamedTuple

import numpy as np

from stagewise.data.bins import ROW_BLOCK
from stagewise.data.global_rows import GlobalRows
from stagewise.runtime.arrays import Array, Record, aligned_zeros, round_up
from stagewise.runtime.bit_sets import contains
from stagewise.runtime.jit import helper
from stagewise.runtime.scalars import count_bits, mix
from stagewise.runtime.tasks import Task
from stagewise.runtime.vectors import gather, lane_bits, load, store_selected
from stagewise.tree.nodes import MISSING_RIGHT
from stagewise.tree.statistics import Quantised, add_totals

_FEWEST_SHARD_ROWS, _USUAL_SHARD_ROWS = 1024, 65_536


class RowSets(NamedTuple):
    shard_starts: Array
    order: Array
    spare: Array
    bounds: Array  # (shard, node) -> the start and stop of the node's rows in `order`
    numbers: Array  # the rows' numbers in the whole table; empty if they are all here


def allocate_row_sets(global_rows: GlobalRows, n_nodes: int, n_threads: int) -> RowSets:
    n_rows, numbers = (
        global_rows.n_local,
        np.empty(0) if global_rows.network.is_local else global_rows.numbers(),
    )
    per_thread = min(max(n_rows // (n_threads * _USUAL_SHARD_ROWS), 1), 4)
    n_shards = max(min(n_threads * per_thread, n_rows // _FEWEST_SHARD_ROWS), 1)
    starts = np.minimum(np.arange(n_shards + 1) * round_up(-(-n_rows // n_shards), 16), n_rows)
    order, spare = aligned_zeros((2, round_up(n_rows, ROW_BLOCK)), np.uint32)
    bounds = aligned_zeros((n_shards, n_nodes, 2), np.uint32)
    return RowSets(starts, order, spare, bounds, numbers.astype(np.uint32))


@Task
def sample_rows(
    shard: int,
    worker: int,
    sets: RowSets,
    terms: Array,
    statistics: Quantised,
    totals: Array,
) -> None:
    """Put a shard's sampled rows in the root, and sum their statistics."""
    start, stop = sets.shard_starts[shard], sets.shard_starts[shard + 1]
    rows, count = sets.order[start:stop], stop - start
    if terms[0].subsample == 1:
        for position in range(count):
            rows[position] = start + position
    else:
        key, limit, count = terms[0].key, np.int64(terms[0].subsample * 2.0**63), 0
        for row in range(start, stop):
            rows[np.uint64(count)] = row
            count += mix(key, sets.numbers[row] if len(sets.numbers) else row) < limit
    sets.bounds[shard, 0, 0], sets.bounds[shard, 0, 1] = start, start + count
    for lane in range(totals.shape[1]):
        totals[shard, lane] = 0.0
    add_totals(statistics, rows[:count], totals[shard])


@helper
def _divide_at_bin(rows: Array, right_rows: Array, column: Array, node: Record) -> int:
    """Move the rows that go left to the front, and copy the others. Return how many go left."""
    lowest = int(node.missing == MISSING_RIGHT)  # bin 0 less 1 wraps around, and goes right
    span, in_eights, n_left = node.bin - lowest, len(rows) & ~7, 0
    for position in range(0, in_eights, 8):
        eight = load(rows, position, 8)
        goes_left = np.int64(lane_bits(span >= gather(column, rows, position) - lowest))
        store_selected(right_rows, position - n_left, eight, 255 - goes_left)
        store_selected(rows, n_left, eight, goes_left)
        n_left += count_bits(goes_left)
    for position in range(in_eights, len(rows)):
        rows[n_left] = right_rows[position - n_left] = row = rows[position]
        n_left += int(np.uint32(column[row] - lowest) <= span)
    return n_left


@helper
def _divide_by_levels(rows: Array, right_rows: Array, column: Array, left_levels: Array) -> int:
    n_left = 0
    for position in range(len(rows)):
        row = rows[position]
        rows[np.uint64(n_left)] = right_rows[np.uint64(position - n_left)] = row
        n_left += int(contains(left_levels, column[row]))
    return n_left


@Task
def split_rows(
    index: int,
    worker: int,
    sets: RowSets,
    nodes: Array,
    state: Array,
    expanded: Array,
    columns: Array,
    column_of: Array,
) -> None:
    """Divide one shard's rows of one expanded node between its children, without branching."""
    shard, position = divmod(index, state[0].n_expanded)
    node, bounds = nodes[expanded[position]], sets.bounds[shard]
    start, stop = bounds[expanded[position], 0], bounds[expanded[position], 1]
    rows, right_rows = sets.order[start:stop], sets.spare[start:stop]
    column = columns[column_of[node.feature]]
    if node.by_levels:
        n_left = _divide_by_levels(rows, right_rows, column, node.left_levels)
    else:
        n_left = _divide_at_bin(rows, right_rows, column, node)
    moved = rows[n_left:]
    for position in range(len(moved)):
        moved[position] = right_rows[position]
    bounds[node.left, 0], bounds[node.left, 1] = start, start + n_left
    bounds[node.left + 1, 0], bounds[node.left + 1, 1] = start + n_left, stop


@helper
def count_rows(bounds: Array, node: int) -> int:
    count = 0
    for shard in range(len(bounds)):
        count += int(bounds[shard, node, 1] - bounds[shard, node, 0])
    return count


@helper
def gather_rows(sets: RowSets, node: int, start: int, stop: int, into: Array) -> None:
    """Copy a node's rows number `start` up to `stop`, counting through the shards in turn."""
    count = 0
    for bounds in sets.bounds:
        own = sets.order[bounds[node, 0] : bounds[node, 1]]
        wanted, out = own[max(start, 0) : max(stop, 0)], into[count:]
        for position in range(len(wanted)):
            out[position] = wanted[position]
        start, stop, count = start - len(own), stop - len(own), count + len(wanted)
