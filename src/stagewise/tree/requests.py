"""Ask for the new nodes to be searched, and give them histograms.

Of two large siblings only the smaller is summed. The other inherits its parent's histogram, and
subtracts that one.
"""

import numpy as np

from stagewise.runtime.arrays import Record
from stagewise.runtime.jit import helper
from stagewise.runtime.tasks import Task
from stagewise.tree.feature_sampling import FeatureDraws, choose_features, choose_tree_features
from stagewise.tree.frontier import release_slot
from stagewise.tree.nodes import NO_SLOT, GrowingTree, Requests
from stagewise.tree.spec import HESSIAN


@Task
def request_searches(
    _: int, worker: int, tree: GrowingTree, requests: Requests, draws: FeatureDraws
) -> None:
    """For the root, or else for the children of the nodes that were just partitioned."""
    state = tree.state
    state.n_requests = 0
    if state.n_nodes == 1:
        root = tree.nodes[0]
        root.n_rows = _size(tree, 0, 0)
        choose_tree_features(tree, draws, requests.drawn)
        if root.splittable and len(draws.positions):
            _request(tree, requests, 0, root.n_rows > state.direct_rows, NO_SLOT)
    for index in tree.splitting[: state.n_splitting]:
        _request_children(tree, requests, tree.nodes[index])
    state.n_pending = state.n_requests
    for number in range(state.n_requests):
        node = requests.listed[number].node
        choose_features(tree, node, draws, requests.drawn, requests.allowed[number])


@helper
def is_built(request: Record, node: Record) -> bool:
    """Whether the node's histogram is to be summed from its rows."""
    return node.slot != NO_SLOT and request.sibling_slot == NO_SLOT


@helper
def _size(tree: GrowingTree, node: int, sibling: int) -> int:
    """On a cluster the count comes with the histograms. Until then, Hessians rank the siblings."""
    if tree.state.is_local:
        return tree.nodes[node].n_local_rows
    return 3 if tree.sums[node, HESSIAN] > tree.sums[sibling, HESSIAN] else 2


@helper
def _request_children(tree: GrowingTree, requests: Requests, parent: Record) -> None:
    left, right, direct_rows = parent.left, parent.left + 1, tree.state.direct_rows
    tree.nodes[left].n_rows = _size(tree, left, right)
    tree.nodes[right].n_rows = _size(tree, right, left)
    for child in tree.nodes[left : right + 1]:
        child.splittable = child.splittable and child.n_rows > 1
    right_is_smaller = tree.nodes[right].n_rows < tree.nodes[left].n_rows
    smaller, larger = (right, left) if right_is_smaller else (left, right)
    heir = tree.nodes[larger]
    if parent.slot != NO_SLOT and heir.splittable and heir.n_rows > direct_rows:
        heir.slot, parent.slot = parent.slot, NO_SLOT
        _request(tree, requests, smaller, True, NO_SLOT)
        _request(tree, requests, larger, False, tree.nodes[smaller].slot)
        return
    release_slot(tree, parent)
    for index in range(left, right + 1):
        if tree.nodes[index].splittable:
            _request(tree, requests, index, tree.nodes[index].n_rows > direct_rows, NO_SLOT)


@helper
def _request(
    tree: GrowingTree, requests: Requests, index: int, takes_slot: bool, sibling_slot: int
) -> None:
    state, node = tree.state, tree.nodes[index]
    if takes_slot:
        state.n_free -= 1
        node.slot = tree.free_slots[state.n_free]
    request = requests.listed[state.n_requests]
    request.node, request.sibling_slot = index, sibling_slot
    request.winner, request.peak = 0, -np.inf
    request.settled = not node.splittable  # then it is summed only for its sibling's sake
    state.n_requests += 1
