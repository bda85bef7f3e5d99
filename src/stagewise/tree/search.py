"""Find a node's best split within one panel.

A large node has a histogram. A small one is summed from its rows a feature at a time, and only
the bins that hold a row are scored.
"""

from typing import NamedTuple

import numpy as np

from stagewise.runtime.arrays import Array, Record, aligned_zeros, round_up
from stagewise.runtime.jit import helper
from stagewise.runtime.scalars import first_at_least, lowest_bit, mix
from stagewise.runtime.tasks import Task
from stagewise.runtime.vectors import add_to, lane_bits, load, splat, store
from stagewise.tree.entries import IDLE_CELLS
from stagewise.tree.histogram import (
    Scratch,
    add_sparse,
    combine,
    cumulate,
    restore_common,
    total_classes,
)
from stagewise.tree.levels import Ranking, allocate_ranking, name_levels, rank_levels
from stagewise.tree.nodes import NO_SLOT, Sapling, Work
from stagewise.tree.panels import Panels
from stagewise.tree.partition import RowSets, gather_rows
from stagewise.tree.splitting import consider_feature, start_search
from stagewise.tree.statistics import Quantised, plane_of
from stagewise.tree.ties import least_tied


class Desk(NamedTuple):
    """Room to search one feature. Each array's first axis is the thread."""

    bins: Array
    left: Array
    scores: Array
    means: Array
    ranking: Ranking


def allocate_desk(table: Panels, n_lanes: int, n_threads: int) -> Desk:
    size = round_up(len(table.every_bin), 16) + 24
    return Desk(
        aligned_zeros((n_threads, size), np.uint32),
        aligned_zeros((n_threads, n_lanes, size), np.float64),
        aligned_zeros((n_threads, size), np.float64),
        aligned_zeros((n_threads, n_lanes + 16), np.float64),
        allocate_ranking(n_lanes, n_threads),
    )


@helper
def _add_column(
    column: Array, step: int, rows: Array, statistics: Quantised, sums: Array, seen: Array
) -> None:
    """Add one feature of a dense panel, whose bins lie `step` apart, as if it came first."""
    width = len(statistics.width)
    for vector in range(len(statistics.values)):
        values = statistics.values[vector]
        for position in range(len(rows)):
            row = rows[position]
            cell = np.uint64(IDLE_CELLS + column[np.uint64(row * step)])
            cells = sums[np.uint64(plane_of(statistics.class_planes, vector, row))]
            add_to(cells, cell * width, load(values, row * width, statistics.width))
            seen[cell] = 1


@helper
def _seen_bits(seen: Array, start: int, n_bins: int) -> np.uint64:
    bits = lane_bits(load(seen, start, 64) > 0)
    return bits & ~np.uint64(0) >> np.uint64(max(start + 64 - n_bins, 0))


@helper
def _take_seen(seen: Array, feature: Record, into: Array) -> np.int64:
    """List and unmark the bins that hold a row, along with the missing and the common bin."""
    count, common = np.uint64(0), feature.common_bin
    for start in range(0, feature.n_bins, 64):
        bits = _seen_bits(seen, start, feature.n_bins) | np.uint64(start == 0)
        bits |= np.uint64(start <= common < start + 64) << np.uint64(common & 63)
        while bits:
            bin_ = np.uint64(start + lowest_bit(bits))
            into[count], seen[bin_] = bin_, 0
            count += np.uint64(1)
            bits &= bits - np.uint64(1)
    store(into, count, splat(np.uint32(0), 4))  # as `cumulate` needs
    return np.int64(count)


@helper
def _cumulate_seen(
    feature: Record,
    cell: int,
    statistics: Quantised,
    totals: Array,
    sums: Array,
    seen: Array,
    listed: Array,
    left: Array,
) -> np.int64:
    """Fill `listed` and `left` for the bins that hold a row. Return how many, or 0 for no split."""
    sparse, any_seen = feature.common_bin >= 0, np.uint64(0)
    for start in range(0, feature.n_bins if sparse else 0, 64):
        any_seen |= _seen_bits(seen[cell:], start, feature.n_bins)
    if sparse and not any_seen:
        return np.int64(0)  # every row is in the common bin
    count = _take_seen(seen[cell:], feature, listed)
    bins = listed[:count]
    cumulate(sums, cell, bins, statistics.width, left, 0)
    if len(statistics.class_planes):
        total_classes(left, len(statistics.values), 0, len(bins))
    if sparse:
        restore_common(left, first_at_least(bins, feature.common_bin), len(bins), totals, 1.0)
    return count


@Task
def search(
    index: int,
    worker: int,
    table: Panels,
    sets: RowSets,
    statistics: Quantised,
    tree: Sapling,
    work: Work,
    all_terms: Array,
    scratch: Scratch,
    desk: Desk,
    histograms: Array,
) -> None:
    panel_index, number = divmod(index, tree.state[0].n_requests)
    panel, request, terms = table.panels[panel_index], work.requests[number], all_terms[0]
    node, totals = tree.nodes[request.node], tree.sums[request.node]
    if request.settled:
        return
    best, best_sums = work.candidates[number, panel_index], work.candidate_sums[number, panel_index]
    means, sums, seen = desk.means[worker], scratch.sums[worker], scratch.seen[worker]
    whole = start_search(totals, node.n_rows, terms, means, best)
    again = request.peak > -np.inf
    if again:
        best.peak, best.floor = request.peak, least_tied(request.peak, best.noise, terms.criterion)

    direct, listed = node.slot == NO_SLOT, desk.bins[worker]
    left = desk.left[worker] if direct else histograms[node.slot]
    rows = scratch.rows[worker, : node.n_rows * direct]
    gather_rows(sets, request.node, 0, len(rows), rows)
    if direct and panel.sparse:
        add_sparse(table, panel, rows, statistics, sums, seen)
    if request.less != NO_SLOT and not again:
        first, last = table.features[panel.first], table.features[panel.stop - 1]
        combine(left, histograms[request.less], -1.0, first.cell, last.cell + last.n_bins)

    for position in range(panel.first, panel.stop):
        feature, allowed = table.features[position], work.allowed[number, position]
        start, bins = feature.cell, table.every_bin[: feature.n_bins]
        if direct and (allowed or panel.sparse):
            cell = feature.scratch_cell if panel.sparse else IDLE_CELLS
            if not panel.sparse:
                column = table.bins[panel.offset + position - panel.first :]
                _add_column(column, panel.stop - panel.first, rows, statistics, sums, seen)
            count = _cumulate_seen(feature, cell, statistics, totals, sums, seen, listed, left)
            start, bins, allowed = 0, listed[:count], allowed and count > 0
        if not allowed:
            continue
        own, scores = left, desk.scores[worker]
        if feature.by_levels:
            seed = mix(~node.key, ~feature.index)
            n_levels = rank_levels(left, start, bins, totals, seed, terms, desk.ranking, worker)
            own, start, bins = desk.ranking.left[worker], 0, table.every_bin[: n_levels + 1]
        improved = consider_feature(
            feature, own, start, bins, totals, means, node, terms, scores, best, best_sums
        )
        if improved and feature.by_levels:
            name_levels(desk.ranking, worker, len(bins) - 1, best)
    best.gain = best.score - whole
