"""Which rows are in which node.

The table is cut into shards of consecutive rows. Each keeps its row numbers in its own stretch of
`order`, where a node's rows lie together and in ascending order.
"""

from typing import NamedTuple

import numpy as np

from stagewise.backends.cpu.quantising import ROW_MULTIPLE, Quantised, add_totals
from stagewise.data.bins import ROW_BLOCK
from stagewise.runtime.arrays import Array, Record, aligned_zeros, round_up
from stagewise.runtime.bit_sets import contains
from stagewise.runtime.jit import helper
from stagewise.runtime.scalars import count_bits
from stagewise.runtime.tasks import Task
from stagewise.runtime.vectors import gather, lane_bits, load, store_selected
from stagewise.tree.backend import Sums
from stagewise.tree.nodes import MISSING_RIGHT, GrowingTree
from stagewise.tree.sampling import emphasis_of, is_sampled, muted
from stagewise.tree.spec import HESSIAN, TreeSpec

_FEWEST_SHARD_ROWS, _USUAL_SHARD_ROWS, _MOST_SHARDS_PER_THREAD = 1024, 65_536, 4


class Partition(NamedTuple):
    shard_starts: Array  # (shard + 1): the first row of each, a multiple of ROW_MULTIPLE
    order: Array  # (row, padded to whole blocks)
    spare: Array  # the same: where rows that go right wait
    bounds: Array  # (shard, node, 2): the start and stop of the node's rows in `order`
    numbers: Array  # (row): by which it is sampled, if that is not its position here


def allocate_partition(spec: TreeSpec, n_threads: int) -> Partition:
    n_rows = spec.global_rows.n_local
    numbers = np.empty(0) if spec.network.is_local else spec.global_rows.numbers()
    if spec.queries is not None:
        numbers = spec.queries
    per_thread = min(max(n_rows // (n_threads * _USUAL_SHARD_ROWS), 1), _MOST_SHARDS_PER_THREAD)
    n_shards = max(min(n_threads * per_thread, n_rows // _FEWEST_SHARD_ROWS), 1)
    shard_rows = round_up(-(-n_rows // n_shards), ROW_MULTIPLE)
    starts = np.minimum(np.arange(n_shards + 1) * shard_rows, n_rows)
    order, spare = aligned_zeros((2, round_up(n_rows, ROW_BLOCK)), np.uint32)
    bounds = aligned_zeros((n_shards, spec.most_nodes, 2), np.uint32)
    return Partition(starts, order, spare, bounds, numbers.astype(np.uint32))


@Task
def sample_rows(
    shard: int, worker: int, partition: Partition, tree: GrowingTree, lanes: Quantised, sums: Sums
) -> None:
    """Put a shard's sampled rows in the root, and fill its share of the root's sums and size."""
    start, stop = partition.shard_starts[shard], partition.shard_starts[shard + 1]
    rows, count, numbers = partition.order[start:stop], stop - start, partition.numbers
    key, share, by_gradient = tree.state.key, tree.rules.subsample, tree.scales.per_usual_gradient
    gradient_lanes = tree.rules.first_gradient, tree.rules.n_lanes
    if share == 1:
        for position in range(count):
            rows[position] = start + position
    else:
        count = 0
        for row in range(start, stop):  # without a branch, which could not be foreseen
            chance = share
            if by_gradient:
                chance *= emphasis_of(_largest(lanes, row, gradient_lanes), by_gradient, share)
            rows[np.uint64(count)] = row
            count += int(is_sampled(key, numbers[row] if len(numbers) else row, chance))
        for row in rows[: count if by_gradient else 0]:
            emphasis = emphasis_of(_largest(lanes, int(row), gradient_lanes), by_gradient, share)
            _mute(lanes, row, gradient_lanes, emphasis)
    partition.bounds[shard, 0, 0], partition.bounds[shard, 0, 1] = start, start + count
    sums.root_rows[shard] = count
    for lane in range(sums.root.shape[1]):
        sums.root[shard, lane] = 0.0
    add_totals(lanes, rows[:count], sums.root[shard])


@helper
def _largest(lanes: Quantised, row: int, gradient_lanes: tuple[int, int]) -> float:
    """The size of a row's largest gradient."""
    (first, stop), width, at = gradient_lanes, np.uint64(len(lanes.width)), np.uint64(row)
    size = abs(lanes.values[0, at, np.uint64(first)])
    for lane in range(np.uint64(first + 1), np.uint64(stop)):
        size = max(size, abs(lanes.values[lane // width, at, lane % width]))
    return float(size)


@helper
def _mute(lanes: Quantised, row: int, gradient_lanes: tuple[int, int], emphasis: float) -> None:
    """Divide a row's Hessian and gradients by its emphasis."""
    (first, stop), width, values = gradient_lanes, np.uint64(len(lanes.width)), lanes.values
    values[0, row, HESSIAN] = muted(values[0, row, HESSIAN], emphasis, True)
    for lane in range(np.uint64(first), np.uint64(stop)):
        vector, at = divmod(lane, width)
        values[vector, row, at] = muted(values[vector, row, at], emphasis, False)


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
    """The same, for a split into sets."""
    n_left = 0
    for position in range(len(rows)):
        row = rows[position]
        rows[np.uint64(n_left)] = right_rows[np.uint64(position - n_left)] = row
        n_left += int(contains(left_levels, column[row]))
    return n_left


@Task
def partition_rows(
    index: int, worker: int, partition: Partition, tree: GrowingTree, columns: Array, places: Array
) -> None:
    """Divide one shard's rows of one node between its children, without branching.

    `columns[places[feature]]` has a feature's bins, by row.
    """
    shard, position = divmod(index, tree.state.n_splitting)
    parent, bounds = tree.splitting[position], partition.bounds[shard]
    node, start, stop = tree.nodes[parent], bounds[parent, 0], bounds[parent, 1]
    rows, right_rows = partition.order[start:stop], partition.spare[start:stop]
    column = columns[places[node.feature]]
    if node.by_levels:
        n_left = _divide_by_levels(rows, right_rows, column, node.left_levels)
    else:
        n_left = _divide_at_bin(rows, right_rows, column, node)
    moved = rows[n_left:]
    for position in range(len(moved)):
        moved[position] = right_rows[position]
    bounds[node.left, 0], bounds[node.left, 1] = start, start + n_left
    bounds[node.left + 1, 0], bounds[node.left + 1, 1] = start + n_left, stop


@Task
def count_children(_: int, worker: int, partition: Partition, tree: GrowingTree) -> None:
    """Add up the shards' rows in the children of the nodes just partitioned."""
    for parent in tree.splitting[: tree.state.n_splitting]:
        for child in range(tree.nodes[parent].left, tree.nodes[parent].left + 2):
            count = 0
            for bounds in partition.bounds:
                count += int(bounds[child, 1] - bounds[child, 0])
            tree.nodes[child].n_local_rows = count


@helper
def gather_rows(partition: Partition, node: int, start: int, stop: int, into: Array) -> None:
    """Copy a node's rows number `start` up to `stop`, counting through the shards in turn."""
    count = 0
    for bounds in partition.bounds:
        own = partition.order[bounds[node, 0] : bounds[node, 1]]
        wanted, out = own[max(start, 0) : max(stop, 0)], into[count:]
        for position in range(len(wanted)):
            out[position] = wanted[position]
        start, stop, count = start - len(own), stop - len(own), count + len(wanted)
