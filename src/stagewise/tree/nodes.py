"""A tree while it grows, and the searches that it asks for."""

from typing import NamedTuple

import numpy as np

from stagewise.runtime.arrays import Array, Record, aligned_zeros, record_type
from stagewise.runtime.bit_sets import SET_BYTES
from stagewise.runtime.jobs import new_record
from stagewise.tree.precision import SCALES
from stagewise.tree.spec import TreeSpec

MISSING_RIGHT, MISSING_LEFT, MISSING_UNSEEN = 0, 1, 2  # where a split sends missing values
NO_SLOT = -1
MOST_SPLITTING = 64  # nodes in one step
MOST_REQUESTS = 2 * MOST_SPLITTING

NODE = record_type(
    gain=np.float64,
    priority=np.float64,  # the least gain on the way from the root, its own included
    key=np.int64,  # a hash of that way, which seeds the node's random choices
    n_rows=np.int64,
    n_local_rows=np.int64,  # those in this process, as the back end counted them
    parent=np.int32,
    depth=np.int32,
    feature=np.int32,
    bin=np.int32,  # the last that goes left
    missing=np.int32,
    left=np.int32,  # 0 until it has children; the right child follows the left
    slot=np.int32,  # where its histogram is kept
    n_leaves=np.int32,  # these three place it in the finished tree
    first_leaf=np.int32,
    position=np.int32,
    splittable=np.bool_,  # worth a search; after the search, has a split
    committed=np.bool_,  # its split is part of the tree
    imprecise=np.bool_,  # its gain, or an ancestor's, was lost in rounding
    first_imprecise=np.bool_,  # and no ancestor's was
    by_levels=np.bool_,  # then `left_levels` stands in for `bin` and `missing`
    left_levels=(np.uint8, SET_BYTES),  # the set of bins that go left
)
STATE = record_type(
    number=np.int64,  # of the tree in its run
    dispersion=np.float64,  # the mean gain of a split made at random, or 0 to ignore it
    usual_gradient=np.float64,  # their root mean square, to sample rows by; or 0 for bagging
    key=np.int64,  # seeds this tree's random choices
    n_nodes=np.int64,
    n_leaves=np.int64,
    n_open=np.int64,  # these five are the lengths of lists
    n_queued=np.int64,
    n_free=np.int64,
    n_splitting=np.int64,
    n_requests=np.int64,
    n_pending=np.int64,  # the requests while any of them awaits a search, and then 0
    imprecise_rows=np.int64,
    is_local=np.bool_,  # no other process grows the tree
    direct_rows=np.int64,  # these two are the back end's `Tuning`
    most_large=np.int64,
)
# The search of one node.
REQUEST = record_type(
    node=np.int64,
    sibling_slot=np.int64,  # if given, the node's slot holds its parent's sums: subtract these
    settled=np.bool_,
    winner=np.int64,  # the panel of the best candidate
    peak=np.float64,  # the highest score, once the node has been searched
)
# A request's best split within one panel of features. `tree.ties` explains the last three scores.
CANDIDATE = record_type(
    gain=np.float64,
    noise=np.float64,  # the gain that rounding to quanta could produce from nothing
    score=np.float64,  # the gain, plus a constant of the node
    peak=np.float64,  # the highest score so far
    floor=np.float64,  # the lowest that ties with it
    passed_over=np.float64,  # the highest of a split that would have won a tie with this one
    feature=np.int32,
    bin=np.int32,
    missing=np.int32,
    by_levels=np.bool_,
    left_levels=(np.uint8, SET_BYTES),
)


class Tuning(NamedTuple):
    """How a back end likes its work to come. None of it changes a tree."""

    n_panels: int  # groups of features, each searched as a task of its own
    direct_rows: int  # a node of no more rows gets no histogram: it is searched from its rows
    most_large: int  # nodes with histograms that one step may split
    n_slots: int  # histograms that nodes may hold; more than twice `most_large`, or 0


class GrowingTree(NamedTuple):
    """Sums are in quanta. The lists hold node numbers, and `state` has their lengths."""

    rules: Record  # RULES
    scales: Record  # SCALES
    state: Record  # STATE
    nodes: Array  # (node) of NODE; the root is node 0
    sums: Array  # (node, lane)
    left_sums: Array  # (node, lane): those of the left side of its best split
    open: Array  # the nodes that have a split, but no children yet
    queue: Array  # best-first only: the tree's leaves that have a split, by ascending gain
    splitting: Array  # the nodes whose rows are to be partitioned in this step
    free_slots: Array  # the histograms that no node holds


class Requests(NamedTuple):
    """One step's searches, and their results."""

    listed: Array  # (request) of REQUEST
    drawn: Array  # (feature in the back end's order): whether this tree may split on it
    allowed: Array  # (request, feature in the back end's order): whether the node may split on it
    candidates: Array  # (request, panel) of CANDIDATE
    candidate_sums: Array  # (request, panel, lane): the sums on each candidate's left


def allocate_tree(spec: TreeSpec, tuning: Tuning) -> GrowingTree:
    sums, left_sums = aligned_zeros((2, spec.most_nodes, spec.n_lanes), np.float64)
    return GrowingTree(
        rules=spec.record,
        scales=new_record(SCALES),
        state=new_record(
            STATE,
            is_local=spec.network.is_local,
            direct_rows=tuning.direct_rows,
            most_large=tuning.most_large,
        ),
        nodes=aligned_zeros((spec.most_nodes,), NODE),
        sums=sums,
        left_sums=left_sums,
        open=np.empty(spec.most_nodes, np.int32),
        queue=np.empty(spec.most_nodes, np.int32),
        splitting=np.empty(MOST_SPLITTING, np.int32),
        free_slots=np.empty(tuning.n_slots, np.int32),
    )


def allocate_requests(spec: TreeSpec, tuning: Tuning) -> Requests:
    return Requests(
        listed=np.zeros(MOST_REQUESTS, REQUEST),
        drawn=np.ones(np.count_nonzero(spec.varies), np.bool_),
        allowed=np.ones((MOST_REQUESTS, np.count_nonzero(spec.varies)), np.bool_),
        candidates=np.zeros((MOST_REQUESTS, tuning.n_panels), CANDIDATE),
        candidate_sums=np.zeros((MOST_REQUESTS, tuning.n_panels, spec.n_lanes)),
    )
