"""A tree while it grows, and the work that it asks for."""

from typing import NamedTuple

import numpy as np

from stagewise.runtime.arrays import Array, aligned_zeros, record_type
from stagewise.runtime.bit_sets import SET_BYTES

MISSING_RIGHT, MISSING_LEFT, MISSING_UNSEEN = 0, 1, 2
NO_SLOT = -1
MOST_EXPANDED = 64  # in one step

NODE = record_type(
    gain=np.float64,
    priority=np.float64,  # the least gain on the way from the root, its own included
    key=np.int64,  # a hash of that way, which seeds the node's choice of features
    n_rows=np.int64,
    parent=np.int32,
    depth=np.int32,
    feature=np.int32,
    bin=np.int32,  # the last that goes left
    missing=np.int32,
    left=np.int32,  # 0 until it is expanded; the right child follows the left
    slot=np.int32,  # where its histogram is kept
    n_leaves=np.int32,
    first_leaf=np.int32,
    position=np.int32,  # among the finished tree's splits
    splittable=np.bool_,  # worth a search; after the search, has a split
    committed=np.bool_,  # its split is part of the tree
    blurred=np.bool_,  # its gain, or an ancestor's, was lost in rounding
    first_blurred=np.bool_,  # and no ancestor's was
    by_levels=np.bool_,  # then `left_levels` stands in for `bin` and `missing`
    left_levels=(np.uint8, SET_BYTES),  # the set of bins that go left
)
# Search `node`, after taking the histogram in slot `less` from its own. `winner` is a panel.
REQUEST = record_type(
    node=np.int64, less=np.int64, winner=np.int64, peak=np.float64, settled=np.bool_
)
# Sum some of a node's rows into `slot`, which is later merged into the node's own if it is another.
SLICE = record_type(node=np.int64, start=np.int64, stop=np.int64, slot=np.int64)
# A request's best split within one panel.
CANDIDATE = record_type(
    score=np.float64,
    peak=np.float64,  # the highest score so far
    floor=np.float64,  # the lowest that ties with it
    passed_over=np.float64,  # the highest score of a split that would have won a tie with this one
    gain=np.float64,
    noise=np.float64,
    feature=np.int32,
    bin=np.int32,
    missing=np.int32,
    by_levels=np.bool_,
    left_levels=(np.uint8, SET_BYTES),
)
STATE = record_type(
    n_nodes=np.int64,
    n_leaves=np.int64,
    n_open=np.int64,
    n_queued=np.int64,
    n_free=np.int64,
    n_expanded=np.int64,
    n_requests=np.int64,
    n_slices=np.int64,
    number=np.int64,  # of the tree in its fit
    split_tasks=np.int64,
    build_tasks=np.int64,
    merge_tasks=np.int64,
    search_tasks=np.int64,
    blurred_rows=np.int64,
    overflowed=np.int64,
    alone=np.bool_,  # of the processes that grow the tree
    leads=np.bool_,
)


class Sapling(NamedTuple):
    state: Array
    nodes: Array
    sums: Array  # (node, lane)
    left_sums: Array
    open: Array  # nodes that have a split and are not expanded yet
    queue: Array  # leaves of the committed tree that have a split, by ascending gain
    free_slots: Array
    expanded: Array  # nodes whose rows this step divides


class Work(NamedTuple):
    requests: Array
    slices: Array
    allowed: Array  # (request, feature)
    eligible: Array  # room to list features
    candidates: Array  # (request, panel)
    candidate_sums: Array  # (request, panel, lane), on the left


def allocate_sapling(n_nodes: int, n_lanes: int, n_slots: int) -> Sapling:
    sums, left_sums = aligned_zeros((2, n_nodes, n_lanes), np.float64)
    open_, queue = np.empty((2, n_nodes), np.int32)
    lists = (open_, queue, np.empty(n_slots, np.int32), np.empty(MOST_EXPANDED, np.int32))
    return Sapling(np.zeros(1, STATE), aligned_zeros((n_nodes,), NODE), sums, left_sums, *lists)


def allocate_work(n_features: int, n_panels: int, n_lanes: int, n_slices: int) -> Work:
    n_requests = 2 * MOST_EXPANDED
    return Work(
        np.zeros(n_requests, REQUEST),
        np.zeros(n_requests + n_slices, SLICE),
        np.ones((n_requests, n_features), np.bool_),
        np.zeros(n_features, np.int64),
        np.zeros((n_requests, n_panels), CANDIDATE),
        np.zeros((n_requests, n_panels, n_lanes)),
    )
