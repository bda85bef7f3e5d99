"""Sum rows' statistics by bin.

Rows are added to a thread's scratch histogram, `[plane, cell, lane]`, where one vector add updates
a cell. A node's histogram is `[lane, cell]` and cumulative within each feature: a cell holds the
sums on the left of a split there. Scratch is all zeros between uses, but for its idle cells.
"""

from typing import NamedTuple

import numpy as np

from stagewise.backends.cpu.entries import IDLE_CELLS
from stagewise.backends.cpu.panels import BINS_AT_ONCE, DENSE_FEATURES, Panels, stride_of
from stagewise.backends.cpu.partition import Partition, gather_rows
from stagewise.backends.cpu.quantising import Quantised, plane_of
from stagewise.backends.cpu.slices import Slices
from stagewise.backends.cpu.tuning import MOST_DIRECT_ROWS
from stagewise.runtime.arrays import THREAD_GAP, Array, Record, aligned_zeros, round_up
from stagewise.runtime.jit import helper
from stagewise.runtime.scalars import peek
from stagewise.runtime.tasks import Task
from stagewise.runtime.unrolling import call_unrolled, load_packed, load_picked, unpack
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
from stagewise.runtime.views import with_padding
from stagewise.tree.precision import BLOCK_ROWS
from stagewise.tree.spec import HESSIAN

MARKS_AT_ONCE = 64  # the cells of `Scratch.seen` that one load reads
# Of a panel's features. For more, the loop over all of them is about as fast.
_MOST_CHOSEN, _MOST_CHOSEN_SHARE = 8, 0.65
_FLUSHED_AT_ONCE = 8  # the sums that one load moves out of a block
# How many rows ahead to prefetch: a dense panel's bins; a sparse one's row starts, and its entries.
_ROWS_AHEAD, _STARTS_AHEAD, _ENTRIES_AHEAD = 64, 16, 8


class Scratch(NamedTuple):
    block: Array  # (thread, plane, cell × width): sums of up to BLOCK_ROWS rows, in narrow lanes
    sums: Array  # the same, of any number of rows, in float64
    rows: Array  # (thread, any): the numbers of the rows in hand, and room to look ahead
    seen: Array  # (thread, cell): marks those that hold a row
    chosen: Array  # (thread, any): the positions in its panel of the features in hand
    every_bin: Array  # 0, 1, 2, …, with enough over to be read in fours


class Workspace(NamedTuple):
    """All that is read and written to sum a node's rows, in one precision."""

    panels: Panels
    partition: Partition
    quantised: Quantised
    scratch: Scratch
    wanted: Array  # (feature): whether this tree needs its sums. A sparse panel sums all its own
    histograms: Array  # (slot, lane, cell), as in `Sums`


def allocate_scratch(panels: Panels, n_lanes: int, quantised: Quantised, n_threads: int) -> Scratch:
    width, n_bins = len(quantised.width), panels.features["n_bins"]
    n_cells = int((panels.features["scratch_cell"] + n_bins).max(initial=0))
    n_cells = round_up(n_cells, MARKS_AT_ONCE) + MARKS_AT_ONCE + IDLE_CELLS
    shape = (n_threads, -(-n_lanes // width), n_cells * width)
    return Scratch(
        block=aligned_zeros(shape, quantised.values.dtype),
        sums=aligned_zeros(shape, np.float64),
        rows=aligned_zeros((n_threads, MOST_DIRECT_ROWS + _ROWS_AHEAD), np.uint32),
        seen=aligned_zeros((n_threads, n_cells), np.uint8),
        chosen=aligned_zeros((n_threads, len(n_bins) + DENSE_FEATURES + 2 * THREAD_GAP), np.uint32),
        every_bin=np.arange(n_bins.max(initial=0) + BINS_AT_ONCE, dtype=np.uint32),
    )


@helper
def _add_rows(
    n_features: int, bins: Array, stride: int, rows: Array, quantised: Quantised, into: Array
) -> None:
    """The histogram update: into[bin of row in feature] += the row's lanes, for a dense panel.

    `bins` is (row, feature), flattened, and `into` is (plane, cell × width). Features are `stride`
    cells apart in it. Each row is loaded a turn early.
    """
    width, coming = len(quantised.width), with_padding(rows, _ROWS_AHEAD)
    for vector in range(len(quantised.values)):
        values, row = quantised.values[vector], rows[0]
        next_bins = load_packed(bins, row * n_features, DENSE_FEATURES)
        next_lanes = load(values, row * width, quantised.width)
        for position in range(len(rows)):
            own_bins, lanes = next_bins, next_lanes
            cells = into[np.uint64(plane_of(quantised.class_planes, vector, row))]
            row, ahead = peek(coming, position + 1), peek(coming, position + _ROWS_AHEAD)
            prefetch(bins, ahead * n_features)
            prefetch(bins, (ahead + 1) * n_features - 1)
            prefetch(values, ahead * width)
            next_bins = load_packed(bins, row * n_features, DENSE_FEATURES)
            next_lanes = load(values, row * width, quantised.width)
            for feature in range(DENSE_FEATURES):
                if feature < n_features:
                    first = IDLE_CELLS + feature * stride_of(bins, stride)
                    add_to(cells, (first + unpack(bins, own_bins, feature)) * width, lanes)


@helper
def _add_some(
    n_chosen: int,
    chosen: Array,
    n_features: int,
    bins: Array,
    stride: int,
    rows: Array,
    quantised: Quantised,
    into: Array,
) -> None:
    """`_add_rows` for the `chosen` of the panel's features."""
    width, coming = len(quantised.width), with_padding(rows, _ROWS_AHEAD)
    positions = load(with_padding(chosen, _MOST_CHOSEN), 0, _MOST_CHOSEN)
    for vector in range(len(quantised.values)):
        values, row = quantised.values[vector], rows[0]
        next_bins = load_picked(bins, row * n_features, positions)
        next_lanes = load(values, row * width, quantised.width)
        for position in range(len(rows)):
            own_bins, lanes = next_bins, next_lanes
            cells = into[np.uint64(plane_of(quantised.class_planes, vector, row))]
            row, ahead = peek(coming, position + 1), peek(coming, position + _ROWS_AHEAD)
            prefetch(bins, ahead * n_features)
            prefetch(bins, (ahead + 1) * n_features - 1)
            prefetch(values, ahead * width)
            next_bins = load_picked(bins, row * n_features, positions)
            next_lanes = load(values, row * width, quantised.width)
            for at in range(_MOST_CHOSEN):
                if at < n_chosen:
                    first = IDLE_CELLS + positions[at] * stride_of(bins, stride)
                    add_to(cells, (first + unpack(bins, own_bins, at)) * width, lanes)


@helper
def _add_dense(
    panels: Panels, panel: Record, chosen: Array, rows: Array, quantised: Quantised, into: Array
) -> None:
    """`_add_rows`, unrolled for the panel's number of features; or else `_add_some`."""
    n_features, bins = panel.stop - panel.first, panels.bins[panel.offset :]
    if len(chosen) < n_features:
        some = (chosen, n_features, bins, panel.stride, rows, quantised, into)
        call_unrolled(_add_some, len(chosen), _MOST_CHOSEN, some)
    else:
        arguments = (bins, panel.stride, rows, quantised, into)
        call_unrolled(_add_rows, n_features, DENSE_FEATURES, arguments)


@helper
def _choose(wanted: Array, is_sparse: bool, into: Array) -> int:
    """List and count the features of a panel to sum: the `wanted`, or all if that is as fast."""
    count = 0
    for position in range(len(wanted)):
        into[count] = position
        count += int(wanted[position])
    if is_sparse or count > min(_MOST_CHOSEN, _MOST_CHOSEN_SHARE * len(wanted)):
        for position in range(len(wanted)):
            into[position] = position
        return len(wanted)
    return count


@helper
def add_sparse(
    panels: Panels, panel: Record, rows: Array, quantised: Quantised, sums: Array, seen: Array
) -> None:
    """The same update for a sparse panel. Also mark the cells in `seen`, unless that is empty."""
    starts, entries = panels.row_starts[panel.offset :], panels.entries
    width, coming = len(quantised.width), with_padding(rows, _ROWS_AHEAD)
    for vector in range(len(quantised.values)):
        values = quantised.values[vector]
        for position in range(len(rows)):
            row = rows[position]
            prefetch(starts, peek(coming, position + _STARTS_AHEAD))
            prefetch(entries, starts[peek(coming, position + _ENTRIES_AHEAD)])
            lanes = load(values, row * width, quantised.width)
            cells = sums[np.uint64(plane_of(quantised.class_planes, vector, row))]
            for entry in range(starts[row], starts[np.uint64(row + 1)]):
                cell = entries[np.uint64(entry)]
                add_to(cells, cell * width, lanes)
                if len(seen):
                    seen[cell] = 1


@helper
def _flush(features: Array, chosen: Array, width: int, block: Array, sums: Array) -> None:
    """Move the block's sums to the wide ones."""
    for plane in range(len(block)):
        for position in chosen:
            feature = features[position]
            start = plane * block.shape[1] + feature.scratch_cell * width
            for at in range(start, start + feature.n_bins * width, _FLUSHED_AT_ONCE):
                add_to(sums, at, load(block, at, _FLUSHED_AT_ONCE))
                store(block, at, splat(np.int32(0), _FLUSHED_AT_ONCE))


@helper
def _take(sums: Array, origin: int, bins: Array, position: int, width: Width) -> Vector:
    """Read a cell of the scratch histogram, and clear it."""
    at = origin + peek(with_padding(bins, BINS_AT_ONCE - 1), position) * len(width)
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
        for position in range(0, len(bins), BINS_AT_ONCE):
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
    """Fill in the lane of weights, which rows with a one-hot class leave out."""
    for at in range(start, stop, BINS_AT_ONCE):
        total = splat(0.0, BINS_AT_ONCE)
        for lane in range(first_class, len(cumulative)):
            total = total + load(cumulative, lane * cumulative.shape[1] + at, BINS_AT_ONCE)
        store(cumulative, HESSIAN * cumulative.shape[1] + at, total)


@helper
def restore_common(cumulative: Array, common: int, stop: int, totals: Array, share: float) -> None:
    """Give the cell `common` whatever its feature lacks of `share` times the node's totals."""
    for lane in range(len(cumulative)):
        tail = cumulative[lane, common:stop]
        rest = share * totals[lane] - tail[-1]
        for position in range(len(tail)):
            tail[position] += rest


@Task
def build_histogram(
    index: int, worker: int, slices: Slices, node_sums: Array, space: Workspace
) -> None:
    """Sum one slice of a node's rows over one panel of features. `node_sums` is (node, lane)."""
    panels, quantised, scratch = space.panels, space.quantised, space.scratch
    panel_index, slice_index = divmod(index, slices.plan.n_listed)
    panel, own = panels.listed[panel_index], slices.listed[slice_index]
    features = panels.features[panel.first : panel.stop]
    block, sums, width = scratch.block[worker], scratch.sums[worker], quantised.width
    narrow, one_block = isinstance(block[0, 0], np.int32), own.stop - own.start <= BLOCK_ROWS
    wanted, listed = space.wanted[panel.first : panel.stop], scratch.chosen[worker]
    chosen = listed[: _choose(wanted, panel.sparse, listed)]
    if len(chosen) == 0:
        return
    for start in range(own.start, own.stop, BLOCK_ROWS):
        stop = min(start + BLOCK_ROWS, own.stop)
        rows = scratch.rows[worker, : stop - start]
        gather_rows(space.partition, own.node, start, stop, rows)
        if panel.sparse:
            add_sparse(panels, panel, rows, quantised, sums, scratch.seen[worker, :0])
        elif isinstance(block[0, 0], np.int32):  # asked here, so that one branch is compiled
            _add_dense(panels, panel, chosen, rows, quantised, block)
            if not one_block:
                _flush(features, chosen, len(width), block, sums)
        else:
            _add_dense(panels, panel, chosen, rows, quantised, sums)
    histogram = space.histograms[own.slot]
    for position in chosen:
        feature = features[position]
        bins, stop = scratch.every_bin[: feature.n_bins], feature.cell + feature.n_bins
        if narrow and one_block and not panel.sparse:
            cumulate(block, feature.scratch_cell, bins, width, histogram, feature.cell)
        else:
            cumulate(sums, feature.scratch_cell, bins, width, histogram, feature.cell)
        if len(quantised.class_planes):  # a process without rows skips this: its sums are all 0
            total_classes(histogram, len(quantised.values), feature.cell, stop)
        if panel.sparse:  # of all slices and processes, just one adds the node's totals
            share = 1.0 if own.start == 0 and slices.plan.is_leader else 0.0
            common = feature.cell + feature.common_bin
            restore_common(histogram, common, stop, node_sums[own.node], share)
