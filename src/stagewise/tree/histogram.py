"""Sum rows' statistics by bin.

Rows are added to a thread's scratch histogram, `[plane, cell, lane]`, where one vector add updates
a cell. A node's histogram is `[lane, cell]` and cumulative within each feature: a cell holds the
sums on the left of a split there. Scratch is all zeros between uses, but for its idle cells.
"""

from typing import NamedTuple

import numpy as np

from stagewise.runtime.arrays import Array, Record, aligned_zeros, round_up
from stagewise.runtime.jit import helper
from stagewise.runtime.scalars import peek
from stagewise.runtime.tasks import Task
from stagewise.runtime.unrolling import call_unrolled, load_packed, unpack
from stagewise.runtime.vectors import (
    Vector,
    Width,
    add_to,
    load,
    prefetch,
    splat,
    store,
    transposed,
)
from stagewise.tree.entries import IDLE_CELLS
from stagewise.tree.nodes import Sapling, Work
from stagewise.tree.panels import DENSE_FEATURES, Panels, stride_of
from stagewise.tree.partition import RowSets, gather_rows
from stagewise.tree.statistics import BLOCK_ROWS, Quantised, plane_of

MOST_DIRECT_ROWS = 16_384
_ROWS_AHEAD = 64


class Scratch(NamedTuple):
    """Each array's first axis is the thread."""

    block: Array  # sums of at most BLOCK_ROWS rows, in the type of the statistics
    sums: Array
    rows: Array
    seen: Array  # marks the cells that hold a row


def allocate_scratch(table: Panels, n_lanes: int, statistics: Quantised, n_threads: int) -> Scratch:
    width = len(statistics.width)
    n_cells = (table.features["scratch_cell"] + table.features["n_bins"]).max(initial=0)
    n_cells = round_up(int(n_cells), 64) + 72
    shape = (n_threads, -(-n_lanes // width), n_cells * width)
    return Scratch(
        aligned_zeros(shape, statistics.values.dtype),
        aligned_zeros(shape, np.float64),
        aligned_zeros((n_threads, round_up(MOST_DIRECT_ROWS + _ROWS_AHEAD, 16)), np.uint32),
        aligned_zeros((n_threads, n_cells), np.uint8),
    )


@helper
def _add_rows(
    n_features: int, bins: Array, stride: int, rows: Array, statistics: Quantised, into: Array
) -> None:
    """Each row is loaded a turn early. `rows` is scratch, which can be read past its end."""
    width = len(statistics.width)
    for vector in range(len(statistics.values)):
        values, row = statistics.values[vector], rows[0]
        next_bins = load_packed(bins, row * n_features, DENSE_FEATURES)
        next_lanes = load(values, row * width, statistics.width)
        for position in range(len(rows)):
            own_bins, lanes = next_bins, next_lanes
            cells = into[np.uint64(plane_of(statistics.class_planes, vector, row))]
            row, ahead = peek(rows, position + 1), peek(rows, position + _ROWS_AHEAD)
            prefetch(bins, ahead * n_features)
            prefetch(bins, (ahead + 1) * n_features - 1)
            prefetch(values, ahead * width)
            next_bins = load_packed(bins, row * n_features, DENSE_FEATURES)
            next_lanes = load(values, row * width, statistics.width)
            for feature in range(DENSE_FEATURES):
                if feature < n_features:
                    first = IDLE_CELLS + feature * stride_of(bins, stride)
                    add_to(cells, (first + unpack(bins, own_bins, feature)) * width, lanes)


@helper
def _add_dense(
    table: Panels, panel: Record, rows: Array, statistics: Quantised, into: Array
) -> None:
    arguments = (table.bins[panel.offset :], panel.stride, rows, statistics, into)
    call_unrolled(_add_rows, panel.stop - panel.first, DENSE_FEATURES, arguments)


@helper
def add_sparse(
    table: Panels, panel: Record, rows: Array, statistics: Quantised, sums: Array, seen: Array
) -> None:
    """Also mark the cells in `seen`, unless that is empty."""
    width, starts, entries = len(statistics.width), table.row_starts[panel.offset :], table.cells
    for vector in range(len(statistics.values)):
        values = statistics.values[vector]
        for position in range(len(rows)):
            row = rows[position]
            prefetch(starts, peek(rows, position + 16))
            prefetch(entries, starts[peek(rows, position + 8)])
            lanes = load(values, row * width, statistics.width)
            cells = sums[np.uint64(plane_of(statistics.class_planes, vector, row))]
            for entry in range(starts[row], starts[np.uint64(row + 1)]):
                cell = entries[np.uint64(entry)]
                add_to(cells, cell * width, lanes)
                if len(seen):
                    seen[cell] = 1


@helper
def _flush(features: Array, width: int, block: Array, sums: Array) -> None:
    """Move the block's sums to the wide ones."""
    for plane in range(len(block)):
        for feature in features:
            start = plane * block.shape[1] + feature.scratch_cell * width
            for at in range(start, start + feature.n_bins * width, 8):
                add_to(sums, at, load(block, at, 8))
                store(block, at, splat(np.int32(0), 8))


@helper
def _take(sums: Array, origin: int, bins: Array, position: int, width: Width) -> Vector:
    at = origin + peek(bins, position) * len(width)
    taken = load(sums, at, width)
    store(sums, at, splat(0.0, width))
    return taken


@helper
def cumulate(
    sums: Array, first_cell: int, bins: Array, width: Width, into: Array, start: int
) -> None:
    """Write the running sums over a feature's `bins` to `into[:, start:]`, and clear them.

    This goes in fours. Past their end, `bins` must name empty cells, and `into` must have room.
    """
    for plane in range(len(sums)):
        first_lane = plane * len(width)
        origin = plane * sums.shape[1] + first_cell * len(width)
        before = splat(sums.dtype.type(0), width)
        for position in range(0, len(bins), 4):
            one = _take(sums, origin, bins, position, width)
            two = one + _take(sums, origin, bins, position + 1, width)
            three = two + _take(sums, origin, bins, position + 2, width)
            four = three + _take(sums, origin, bins, position + 3, width)
            running = (before + one, before + two, before + three, before + four)
            before, by_lane = running[3], transposed(running)
            for lane in range(len(width)):
                if first_lane + lane < len(into):
                    at = (first_lane + lane) * into.shape[1] + start + position
                    store(into, at, by_lane[lane])


@helper
def total_classes(cumulative: Array, first_class: int, start: int, stop: int) -> None:
    """Fill in the lane of weights, which rows with a one-hot class leave out, in fours."""
    for at in range(start, stop, 4):
        total = splat(0.0, 4)
        for lane in range(first_class, len(cumulative)):
            total = total + load(cumulative, lane * cumulative.shape[1] + at, 4)
        store(cumulative, at, total)


@helper
def restore_common(cumulative: Array, common: int, stop: int, totals: Array, share: float) -> None:
    """Give the cell `common` whatever its feature lacks of `share` times the node's totals."""
    for lane in range(len(cumulative)):
        tail = cumulative[lane, common:stop]
        rest = share * totals[lane] - tail[-1]
        for position in range(len(tail)):
            tail[position] += rest


@Task
def build(
    index: int,
    worker: int,
    table: Panels,
    sets: RowSets,
    statistics: Quantised,
    tree: Sapling,
    slices: Array,
    scratch: Scratch,
    histograms: Array,
) -> None:
    """Sum one slice of a node's rows over one panel."""
    panel_index, slice_index = divmod(index, tree.state[0].n_slices)
    panel, own = table.panels[panel_index], slices[slice_index]
    features = table.features[panel.first : panel.stop]
    block, sums, width = scratch.block[worker], scratch.sums[worker], statistics.width
    narrow, one_block = isinstance(block[0, 0], np.int32), own.stop - own.start <= BLOCK_ROWS
    for start in range(own.start, own.stop, BLOCK_ROWS):
        stop = min(start + BLOCK_ROWS, own.stop)
        rows = scratch.rows[worker, : stop - start]
        gather_rows(sets, own.node, start, stop, rows)
        if panel.sparse:
            add_sparse(table, panel, rows, statistics, sums, scratch.seen[worker, :0])
        elif isinstance(block[0, 0], np.int32):
            _add_dense(table, panel, rows, statistics, block)
            if not one_block:
                _flush(features, len(width), block, sums)
        else:
            _add_dense(table, panel, rows, statistics, sums)
    histogram = histograms[own.slot]
    for feature in features:
        bins, stop = table.every_bin[: feature.n_bins], feature.cell + feature.n_bins
        if narrow and one_block and not panel.sparse:
            cumulate(block, feature.scratch_cell, bins, width, histogram, feature.cell)
        else:
            cumulate(sums, feature.scratch_cell, bins, width, histogram, feature.cell)
        if len(statistics.class_planes):  # empty also without rows, when all sums are zero
            total_classes(histogram, len(statistics.values), feature.cell, stop)
        if panel.sparse:
            common, once = feature.cell + feature.common_bin, own.start == 0 and tree.state[0].leads
            restore_common(histogram, common, stop, tree.sums[own.node], once)


@helper
def combine(histogram: Array, other: Array, sign: float, start: int, stop: int) -> None:
    """Add or subtract `other` over the cells from `start` up to `stop`."""
    for lane in range(len(histogram)):
        own, others = histogram[lane, start:stop], other[lane, start:stop]
        for cell in range(len(own)):
            own[cell] += sign * others[cell]


@Task
def merge(
    index: int, worker: int, n_parts: int, tree: Sapling, work: Work, histograms: Array
) -> None:
    """Add each node's further slices to its first, over one part of the cells."""
    start, stop = (
        histograms.shape[2] * index // n_parts,
        histograms.shape[2] * (index + 1) // n_parts,
    )
    for own in work.slices[: tree.state[0].n_slices]:
        if own.start > 0:
            combine(histograms[tree.nodes[own.node].slot], histograms[own.slot], 1.0, start, stop)
