"""Find the leaf of each row of binned data, for training and prediction alike."""

import numpy as np

from stagewise.data.bins import ROW_BLOCK, Bins
from stagewise.runtime.arrays import Array, Record
from stagewise.runtime.jit import helper
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Team
from stagewise.runtime.vectors import load, splat, store, where

_MOST_LEAVES_IN_A_SWEEP = 256  # a leaf's number must fit in a byte
_BLOCKS_PER_TASK = 8
_ROWS_PER_WALK = 32


def find_leaves(bins: Bins, splits: Array, split_bins: Array, leaves: Array, team: Team) -> None:
    """Fill `leaves`, which is padded to whole blocks. `split_bins` are the thresholds' bins."""
    for start, n_rows, columns, column_of in bins.chunks(splits["feature"], team):
        n_tasks = -(-n_rows // (ROW_BLOCK * _BLOCKS_PER_TASK))
        team.run(_route, n_tasks, n_rows, columns, column_of, splits, split_bins, leaves[start:])


@Task
def _route(
    index: int,
    worker: int,
    n_rows: int,
    columns: Array,
    column_of: Array,
    splits: Array,
    split_bins: Array,
    leaves: Array,
) -> None:
    first = index * ROW_BLOCK * _BLOCKS_PER_TASK
    for start in range(first, min(first + ROW_BLOCK * _BLOCKS_PER_TASK, n_rows), ROW_BLOCK):
        route_block(columns, column_of, start, splits, split_bins, leaves[start:])


@helper
def route_block(
    columns: Array, column_of: Array, start: int, splits: Array, split_bins: Array, leaves: Array
) -> None:
    """Write the leaves of one block of rows, from row `start`, to the front of `leaves`."""
    if len(splits) < _MOST_LEAVES_IN_A_SWEEP:
        _sweep(columns, column_of, start, splits, split_bins, leaves)
    else:
        for row in range(0, ROW_BLOCK, _ROWS_PER_WALK):
            cursors = leaves[row : row + _ROWS_PER_WALK].view(np.int32)
            _walk(columns, column_of, start + row, splits, split_bins, cursors)


@helper
def _sweep(
    columns: Array, column_of: Array, start: int, splits: Array, split_bins: Array, leaves: Array
) -> None:
    """Try every split on all rows at once, keeping the first leaf that each row can reach."""
    reached = splat(np.uint8(0), ROW_BLOCK)
    for index in range(len(splits)):
        split = splits[index]
        bins = load(columns, column_of[split.feature] * columns.shape[1] + start, ROW_BLOCK)
        lowest = 1 - split.missing_left  # bin 0 less 1 wraps around, and so goes right
        goes_right = bins - lowest > split_bins[index] - lowest
        reached = where(goes_right & (reached == split.first), split.middle, reached)
    store(leaves, 0, reached)


@helper
def child(split: Record, index: int, goes_right: bool) -> int:
    """The index of the next split, or `~leaf`."""
    first, middle = np.int64(split.first), np.int64(split.middle)
    n_leaves = middle - first + goes_right * (np.int64(split.stop) - 2 * middle + first)
    offset = goes_right * (middle - first)
    return index + max(offset, 1) if n_leaves > 1 else ~(first + offset)


@helper
def _walk(
    columns: Array, column_of: Array, start: int, splits: Array, split_bins: Array, cursors: Array
) -> None:
    """Move several rows down a level at a time, so that their loads overlap."""
    for row in range(_ROWS_PER_WALK):
        cursors[row] = 0
    finished = 0
    while finished >= 0:
        finished = -1
        for row in range(_ROWS_PER_WALK):
            cursor = cursors[row]
            index = np.uint32(max(cursor, 0))
            split = splits[index]
            lowest = 1 - split.missing_left
            bin_ = columns[column_of[split.feature], np.uint32(start + row)]
            goes_right = np.uint32(bin_ - lowest) > np.uint32(split_bins[index] - lowest)
            cursor += (cursor >= 0) * (child(split, cursor, goes_right) - cursor)
            cursors[row] = cursor
            finished &= cursor
    for row in range(_ROWS_PER_WALK):
        cursors[row] = ~cursors[row]
