"""Find a node's best split within one panel.

A large node has a histogram. A small one is summed from its rows a feature at a time, and only
the bins that hold a row are scored.
"""

from typing import NamedTuple

import numpy as np

from stagewise.backends.cpu.entries import IDLE_CELLS
from stagewise.backends.cpu.histogram import (
    MARKS_AT_ONCE,
    Workspace,
    add_sparse,
    cumulate,
    restore_common,
    total_classes,
)
from stagewise.backends.cpu.panels import BINS_AT_ONCE
from stagewise.backends.cpu.partition import gather_rows
from stagewise.backends.cpu.quantising import Quantised, plane_of
from stagewise.runtime.arrays import THREAD_GAP, Array, Record, aligned_zeros, odd_multiple
from stagewise.runtime.jit import helper
from stagewise.runtime.scalars import first_at_least, lowest_bit
from stagewise.runtime.tasks import Task
from stagewise.runtime.vectors import add_to, lane_bits, load, splat, store
from stagewise.tree.nodes import NO_SLOT, GrowingTree, Requests
from stagewise.tree.search import SearchScratch, begin_search, search_feature, subtract_sibling
from stagewise.tree.splitting import SPLITS_AT_ONCE


class FilledBins(NamedTuple):
    """One feature's histogram in a small node, without its empty bins."""

    bins: Array  # (thread, position)
    left: Array  # (thread, lane, position): the sums up to each


def allocate_filled(most_bins: int, n_lanes: int, n_threads: int) -> FilledBins:
    size = odd_multiple(most_bins + SPLITS_AT_ONCE + THREAD_GAP, SPLITS_AT_ONCE)
    return FilledBins(
        bins=aligned_zeros((n_threads, size), np.uint32),
        left=aligned_zeros((n_threads, n_lanes, size), np.float64),
    )


@helper
def _add_column(
    column: Array, step: int, rows: Array, quantised: Quantised, sums: Array, seen: Array
) -> None:
    """Add one feature of a dense panel, whose bins lie `step` apart, as if it came first."""
    width = len(quantised.width)
    for vector in range(len(quantised.values)):
        values = quantised.values[vector]
        for position in range(len(rows)):
            row = rows[position]
            cell = np.uint64(IDLE_CELLS + column[np.uint64(row * step)])
            cells = sums[np.uint64(plane_of(quantised.class_planes, vector, row))]
            add_to(cells, cell * width, load(values, row * width, quantised.width))
            seen[cell] = 1


@helper
def _seen_bits(seen: Array, start: int, n_bins: int) -> np.uint64:
    """A bit for each of 64 bins from `start`: whether it is the feature's, and holds a row."""
    bits = lane_bits(load(seen, start, MARKS_AT_ONCE) > 0)
    return bits & ~np.uint64(0) >> np.uint64(max(start + MARKS_AT_ONCE - n_bins, 0))


@helper
def _any_seen(seen: Array, n_bins: int) -> bool:
    bits = np.uint64(0)
    for start in range(0, n_bins, MARKS_AT_ONCE):
        bits |= _seen_bits(seen, start, n_bins)
    return bits != 0


@helper
def _take_seen(seen: Array, feature: Record, into: Array) -> np.int64:
    """List and unmark the bins that hold a row, along with the missing and the common bin."""
    count, common = np.uint64(0), feature.common_bin
    for start in range(0, feature.n_bins, MARKS_AT_ONCE):
        bits = _seen_bits(seen, start, feature.n_bins)
        if start == 0:
            bits |= np.uint64(1)
        if start <= common < start + MARKS_AT_ONCE:
            bits |= np.uint64(1) << np.uint64(common - start)
        while bits:
            bin_ = np.uint64(start + lowest_bit(bits))
            into[count], seen[bin_] = bin_, 0
            count += np.uint64(1)
            bits &= bits - np.uint64(1)
    store(into, count, splat(np.uint32(0), BINS_AT_ONCE))  # as `cumulate` needs
    return np.int64(count)


@helper
def _cumulate_seen(
    feature: Record,
    cell: int,
    quantised: Quantised,
    totals: Array,
    sums: Array,
    seen: Array,
    listed: Array,
    left: Array,
) -> int:
    """Move a feature's sums from scratch to `left`, list their bins, and return how many."""
    bins = listed[: _take_seen(seen[cell:], feature, listed)]
    cumulate(sums, cell, bins, quantised.width, left, 0)
    if len(quantised.class_planes):
        total_classes(left, len(quantised.values), 0, len(bins))
    if feature.common_bin >= 0:
        restore_common(left, first_at_least(bins, feature.common_bin), len(bins), totals, 1.0)
    return len(bins)


@Task
def search_panel(
    index: int,
    worker: int,
    tree: GrowingTree,
    requests: Requests,
    space: Workspace,
    filled: FilledBins,
    room: SearchScratch,
) -> None:
    """Find one request's candidate in one panel."""
    panels, quantised, scratch = space.panels, space.quantised, space.scratch
    panel_index, number = divmod(index, tree.state.n_requests)
    panel, request = panels.listed[panel_index], requests.listed[number]
    if request.settled:
        return
    search = begin_search(tree, requests, number, panel_index, room, worker)
    sums, seen, listed = scratch.sums[worker], scratch.seen[worker], filled.bins[worker]
    direct = search.node.slot == NO_SLOT
    if direct:
        left, rows = filled.left[worker], scratch.rows[worker, : search.node.n_rows]
        gather_rows(space.partition, request.node, 0, len(rows), rows)
        if panel.sparse:
            add_sparse(panels, panel, rows, quantised, sums, seen)
    else:
        left, rows = space.histograms[search.node.slot], scratch.rows[worker, :0]
        subtract_sibling(request, left, space.histograms, panels.features[panel.first : panel.stop])

    for position in range(panel.first, panel.stop):
        feature, allowed = panels.features[position], requests.allowed[number, position]
        start, bins = feature.cell, scratch.every_bin[: feature.n_bins]
        if direct:
            start, cell = 0, feature.scratch_cell if panel.sparse else IDLE_CELLS
            if panel.sparse:  # it was summed, and so must be cleared, whether allowed or not
                if not _any_seen(seen[cell:], feature.n_bins):
                    continue
            elif allowed:
                column = panels.bins[panel.offset + position - panel.first :]
                _add_column(column, panel.stop - panel.first, rows, quantised, sums, seen)
            else:
                continue
            count = _cumulate_seen(
                feature, cell, quantised, search.totals, sums, seen, listed, left
            )
            bins = listed[:count]
        if allowed:
            search_feature(search, feature, left, start, bins, room, worker)
