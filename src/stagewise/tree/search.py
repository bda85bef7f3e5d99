"""Search a node's features for its best split. A back end calls this with the sums that it has."""

from typing import NamedTuple

import numpy as np

from stagewise.runtime.arrays import THREAD_GAP, Array, Record, aligned_zeros, round_up
from stagewise.runtime.jit import helper, inlined
from stagewise.runtime.scalars import mix
from stagewise.tree.categorical import Ranking, allocate_ranking, name_levels, rank_levels
from stagewise.tree.nodes import NO_SLOT, GrowingTree, Requests
from stagewise.tree.splitting import SPLITS_AT_ONCE, NodeSearch, consider_feature, score_node
from stagewise.tree.ties import least_tied


class SearchScratch(NamedTuple):
    """Room to search one feature."""

    every_bin: Array  # 0, 1, 2, …, for the most bins of any feature and a vector more
    scores: Array  # (thread, position)
    means: Array  # (thread, lane)
    ranking: Ranking


def allocate_search(most_bins: int, n_lanes: int, n_threads: int) -> SearchScratch:
    size = round_up(most_bins + SPLITS_AT_ONCE, THREAD_GAP)
    return SearchScratch(
        every_bin=np.arange(size, dtype=np.uint32),
        scores=aligned_zeros((n_threads, size + THREAD_GAP), np.float64),
        means=aligned_zeros((n_threads, n_lanes + THREAD_GAP), np.float64),
        ranking=allocate_ranking(n_lanes, n_threads),
    )


@inlined
def begin_search(
    tree: GrowingTree,
    requests: Requests,
    number: int,
    panel: int,
    scratch: SearchScratch,
    worker: int,
) -> NodeSearch:
    """Start a request's search in one panel, with no candidate."""
    request, best = requests.listed[number], requests.candidates[number, panel]
    node, totals, means = tree.nodes[request.node], tree.sums[request.node], scratch.means[worker]
    whole, best.noise = score_node(totals, node.n_rows, tree.rules, tree.scales, means)
    best.gain = best.score = best.floor = best.passed_over = -np.inf
    best.peak = request.peak
    if _is_searched_again(request):
        best.floor = least_tied(request.peak, best.noise, tree.rules.criterion)
    return NodeSearch(
        rules=tree.rules,
        scales=tree.scales,
        node=node,
        totals=totals,
        means=means,
        whole=whole,
        scores=scratch.scores[worker],
        best=best,
        best_sums=requests.candidate_sums[number, panel],
    )


@helper
def _is_searched_again(request: Record) -> bool:
    return request.peak > -np.inf


@helper
def subtract_sibling(request: Record, histogram: Array, histograms: Array, features: Array) -> None:
    """If the node's histogram is still its parent's, make it its own for a panel's features."""
    if request.sibling_slot != NO_SLOT and not _is_searched_again(request):
        start, stop = features[0].cell, features[-1].cell + features[-1].n_bins
        add_histogram(histogram, histograms[request.sibling_slot], -1.0, start, stop)


@helper
def search_feature(
    search: NodeSearch,
    feature: Record,
    left: Array,
    start: int,
    bins: Array,
    scratch: SearchScratch,
    worker: int,
) -> None:
    """Improve the candidate if this feature can.

    `left[lane, start + i]` is the sum over the feature's bins up to `bins[i]`. Those ascend from 0,
    and may leave out bins that are empty.
    """
    ranking = scratch.ranking
    if feature.by_levels:
        seed = mix(~search.node.key, ~feature.index)
        n_levels = rank_levels(search, left, start, bins, seed, ranking, worker)
        left, start, bins = ranking.left[worker], 0, scratch.every_bin[: n_levels + 1]
    if consider_feature(search, feature, left, start, bins) and feature.by_levels:
        name_levels(ranking, worker, len(bins) - 1, search.best)


@helper
def add_histogram(histogram: Array, other: Array, sign: float, start: int, stop: int) -> None:
    """Add or subtract `other`, over the cells from `start` up to `stop`. Both are (lane, cell)."""
    for lane in range(len(histogram)):
        own, others = histogram[lane, start:stop], other[lane, start:stop]
        for cell in range(len(own)):
            own[cell] += sign * others[cell]
