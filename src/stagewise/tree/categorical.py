"""Split a category into two sets of levels.

The levels in a node are sorted by descending mean gradient, and then cut like the bins of any
feature. For one score that finds the best of all sets (Fisher, 1958). For several, they are sorted
along the direction in which their means differ most.
"""

from typing import NamedTuple

import numpy as np

from stagewise.data.binning import MOST_LEVELS
from stagewise.runtime.arrays import THREAD_GAP, Array, Record, aligned_zeros, round_up
from stagewise.runtime.bit_sets import SET_BYTES, contains, flip
from stagewise.runtime.jit import helper
from stagewise.runtime.scalars import mix
from stagewise.runtime.vectors import load, splat, store, where
from stagewise.runtime.views import with_padding
from stagewise.tree.nodes import MISSING_LEFT, MISSING_RIGHT
from stagewise.tree.spec import HESSIAN
from stagewise.tree.splitting import SPLITS_AT_ONCE, NodeSearch

_KEYS_AT_ONCE = 2 * SPLITS_AT_ONCE
_ROOM = MOST_LEVELS + 1 + _KEYS_AT_ONCE + THREAD_GAP  # every bin, and a vector past the last
_BELOW, _TAKEN = 0, 1
_POWER_ITERATIONS = 2


class Ranking(NamedTuple):
    """One feature's levels in one node. Each array's first axis is the thread."""

    bins: Array  # (level): those that hold a row, in the feature's order
    sums: Array  # (lane, level)
    keys: Array  # (level)
    places: Array  # (2, level): the keys below its own; and by that count, the ranks taken so far
    order: Array  # (rank): the levels by ascending key
    direction: Array  # (lane)
    left: Array  # (lane, 1 + rank): the sums up to each rank, after an empty bin of missing values


def allocate_ranking(n_lanes: int, n_threads: int) -> Ranking:
    return Ranking(
        bins=aligned_zeros((n_threads, _ROOM), np.uint32),
        sums=aligned_zeros((n_threads, n_lanes, _ROOM), np.float64),
        keys=aligned_zeros((n_threads, _ROOM), np.float64),
        places=aligned_zeros((n_threads, 2, _ROOM), np.int64),
        order=aligned_zeros((n_threads, _ROOM), np.uint32),
        direction=aligned_zeros((n_threads, round_up(n_lanes, THREAD_GAP)), np.float64),
        left=aligned_zeros((n_threads, n_lanes, _ROOM), np.float64),
    )


@helper
def _take_apart(left: Array, start: int, bins: Array, held: Array, sums: Array) -> int:
    """From cumulative sums, list the bins that hold a row and their own sums. Return how many."""
    count = np.uint64(0)
    for lane in range(len(sums)):
        own, cumulative, hessians = sums[lane], left[lane, start:], left[HESSIAN, start:]
        count, before, hessian_before = np.uint64(0), 0.0, 0.0
        for position in range(len(bins)):  # without a branch: an empty bin is overwritten
            held[count], own[count] = bins[position], cumulative[position] - before
            count += np.uint64(hessians[position] > hessian_before)
            before, hessian_before = cumulative[position], hessians[position]
    return int(np.int64(count))


@helper
def _project(search: NodeSearch, sums: Array, direction: Array, keys: Array) -> None:
    """key = direction · (G - H · the node's mean) / (H + λ), for each level."""
    rules, totals = search.rules, search.totals
    for level in range(len(keys)):
        keys[level] = 0.0
    for lane in range(rules.first_gradient, rules.n_lanes):
        mean, weight = totals[lane] / totals[HESSIAN], direction[lane]
        for level in range(len(keys)):
            keys[level] += weight * (sums[lane, level] - mean * sums[HESSIAN, level])
    for level in range(len(keys)):
        keys[level] /= sums[HESSIAN, level] + search.scales.l2


@helper
def _turn(search: NodeSearch, sums: Array, keys: Array, direction: Array) -> None:
    """One step of the power method, towards the first principal axis of the levels' means."""
    rules, totals, longest = search.rules, search.totals, 1e-300
    for lane in range(rules.first_gradient, rules.n_lanes):
        mean, total = totals[lane] / totals[HESSIAN], 0.0
        for level in range(len(keys)):
            total += keys[level] * (sums[lane, level] - mean * sums[HESSIAN, level])
        direction[lane], longest = total, max(longest, abs(total))
    for lane in range(rules.first_gradient, rules.n_lanes):
        direction[lane] /= longest


@helper
def _sort(keys: Array, places: Array, order: Array) -> None:
    """By counting the keys below each, which for so few beats any sort that branches.

    Equal keys get the same count, and then take the free ranks from there on in their own order.
    """
    padded = with_padding(keys, _KEYS_AT_ONCE)
    for first in range(0, len(keys), _KEYS_AT_ONCE):
        own, below = load(padded, first, _KEYS_AT_ONCE), splat(np.int64(0), _KEYS_AT_ONCE)
        for other in keys:
            below = below + where(own > other, splat(np.int64(1), _KEYS_AT_ONCE), 0)
        store(places[_BELOW], first, below)
        store(places[_TAKEN], first, splat(np.int64(0), _KEYS_AT_ONCE))
    for level in range(len(keys)):
        lowest = np.uint64(places[_BELOW, level])
        order[lowest + np.uint64(places[_TAKEN, lowest])] = level
        places[_TAKEN, lowest] += 1


@helper
def rank_levels(
    search: NodeSearch,
    left: Array,
    start: int,
    bins: Array,
    seed: int,
    ranking: Ranking,
    worker: int,
) -> int:
    """Fill the ranking from a feature's cumulative sums. Return how many levels hold a row."""
    rules, sums, direction = search.rules, ranking.sums[worker], ranking.direction[worker]
    count = _take_apart(left, start, bins, ranking.bins[worker], sums)
    keys, order, ranked = ranking.keys[worker, :count], ranking.order[worker], ranking.left[worker]
    several = rules.n_lanes > rules.first_gradient + 1
    for lane in range(rules.first_gradient, rules.n_lanes):
        # Where every direction is as good, a random one halves the levels instead of peeling one.
        direction[lane] = 1 - mix(seed, lane) / 2.0**62 if several else -1.0
    for iteration in range(1 + _POWER_ITERATIONS if several else 1):
        if iteration:
            _turn(search, sums, keys, direction)
        _project(search, sums, direction, keys)
    _sort(keys, ranking.places[worker], order)
    for lane in range(rules.n_lanes):
        running = 0.0
        for rank in range(count):
            running += sums[lane, order[rank]]
            ranked[lane, rank + 1] = running
    return count


@helper
def name_levels(ranking: Ranking, worker: int, count: int, best: Record) -> None:
    """Turn `best`, a cut after `best.bin` ranks, into a set of bins.

    Levels that the node lacks go to the side of the larger Hessian.
    """
    hessians = ranking.left[worker, HESSIAN]
    bins, order = ranking.bins[worker], ranking.order[worker]
    left_is_larger = 2 * hessians[best.bin] >= hessians[count]
    for byte in range(SET_BYTES):
        best.left_levels[byte] = 255 if left_is_larger else 0
    first, stop = (best.bin, count) if left_is_larger else (0, best.bin)
    for rank in range(first, stop):
        flip(best.left_levels, bins[order[rank]])
    best.missing = MISSING_LEFT if contains(best.left_levels, 0) else MISSING_RIGHT
