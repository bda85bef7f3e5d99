"""Start a tree, and decide which nodes to split next.

Without a limit on leaves, every split is kept and nodes are split newest first, which keeps their
histograms in the cache. With a limit, splits are committed strictly in order of gain, but several
promising nodes are split ahead of their turn so that a step has work to share. The tree depends on
neither order.
"""

import numpy as np

from stagewise.runtime.arrays import Array, Record
from stagewise.runtime.bit_sets import copy_set
from stagewise.runtime.jit import helper
from stagewise.runtime.scalars import mix
from stagewise.runtime.tasks import Task
from stagewise.tree.nodes import MOST_SPLITTING, NO_SLOT, GrowingTree, Requests
from stagewise.tree.precision import CLEAR_GAIN, LEAST_GAIN, set_scales
from stagewise.tree.rules import MAX_LEAVES
from stagewise.tree.spec import COUNT, HESSIAN

_NO_NODE = -1
_SPECULATION = 4  # one node may be split ahead of its turn for every so many leaves still to come
_TOO_MANY_LEAVES = (
    f"A tree passed the limit of {MAX_LEAVES:,} leaves: set max_depth, max_leaf_nodes or "
    "min_samples_leaf."
)


@Task
def start_tree(_: int, worker: int, tree: GrowingTree, largest: Array, bits: int) -> None:
    """Empty the tree, and set its key and its scales, for lanes of that many bits."""
    state = tree.state
    state.key = mix(tree.rules.seed, state.number)
    set_scales(largest, state, bits, tree.rules, tree.scales)
    state.n_nodes = state.n_open = state.n_queued = state.n_splitting = state.imprecise_rows = 0
    state.n_leaves, state.n_free = 1, len(tree.free_slots)
    for position in range(state.n_free):
        tree.free_slots[position] = state.n_free - 1 - position


@Task
def add_root(_: int, worker: int, tree: GrowingTree, sums: Array, n_rows: Array) -> None:
    """From the shares of `Sums.root` and `Sums.root_rows`."""
    for lane in range(tree.rules.n_lanes):
        tree.sums[0, lane] = 0.0
        for share in sums:
            tree.sums[0, lane] += share[lane]
    root = _add_node(tree, mix(tree.state.key, -2), 0, np.inf)
    root.n_local_rows = 0
    for count in n_rows:
        root.n_local_rows += count


@Task
def split_nodes(_: int, worker: int, tree: GrowingTree, requests: Requests) -> None:
    """Take in the splits just found, and list the next nodes to partition: none if it is done."""
    state, best_first = tree.state, tree.rules.max_leaves > 0
    for number in range(state.n_requests):
        request = requests.listed[number]
        best = requests.candidates[number, request.winner]
        _adopt_split(tree, request.node, best, requests.candidate_sums[number, request.winner])
    state.n_splitting = 0
    while state.n_splitting == 0:
        due = _commit_best_first(tree) if best_first else _NO_NODE
        if (best_first and due == _NO_NODE) or not state.n_open:
            break
        _split_open_nodes(tree, due)


@helper
def release_slot(tree: GrowingTree, node: Record) -> None:
    if node.slot != NO_SLOT:
        tree.free_slots[tree.state.n_free], node.slot = node.slot, NO_SLOT
        tree.state.n_free += 1


@helper
def _can_split(tree: GrowingTree, sums: Array, depth: int) -> bool:
    rules = tree.rules
    if depth >= rules.max_depth or sums[HESSIAN] < 2 * tree.scales.min_hessian:
        return False
    if rules.has_count and sums[COUNT] < 2 * rules.min_count:
        return False
    if rules.class_weights:
        for lane in range(rules.first_gradient, rules.n_lanes):
            if abs(sums[lane]) == sums[HESSIAN]:  # the node is pure
                return False
    return True


@helper
def _add_node(tree: GrowingTree, key: int, depth: int, priority: float) -> Record:
    """Append a node whose sums are already in place."""
    index = tree.state.n_nodes
    node = tree.nodes[index]
    node.key, node.depth, node.priority, node.left, node.slot = key, depth, priority, 0, NO_SLOT
    node.splittable = _can_split(tree, tree.sums[index], depth)
    node.committed = node.imprecise = node.first_imprecise = False
    tree.state.n_nodes += 1
    return node


@helper
def _may_hide_gain(scales: Record, best: Record, n_rows: int) -> bool:
    """Whether rounding may be why a node gains so little, and not a penalty that dwarfs it."""
    clear = CLEAR_GAIN * best.noise
    return 0 <= best.score < clear and scales.min_gain < clear and scales.l1 < n_rows


@helper
def _adopt_split(tree: GrowingTree, index: int, best: Record, left_sums: Array) -> None:
    """Give a searched node its best candidate, if that is worth having."""
    state, rules, node = tree.state, tree.rules, tree.nodes[index]
    if node.splittable:
        if _may_hide_gain(tree.scales, best, node.n_rows) and not node.imprecise:
            node.imprecise = node.first_imprecise = True
            if index == 0 or not rules.max_leaves:  # otherwise it counts once it is in the tree
                state.imprecise_rows += node.n_rows
        least_gain = max(LEAST_GAIN * best.noise, tree.scales.min_gain)
        node.splittable = best.gain > (-np.inf if rules.class_weights else least_gain)
    if node.splittable:
        node.gain, node.priority = best.gain, min(best.gain, node.priority)
        node.feature, node.bin, node.missing = best.feature, best.bin, best.missing
        node.by_levels = best.by_levels
        if best.by_levels:
            copy_set(best.left_levels, node.left_levels)
        for lane in range(rules.n_lanes):
            tree.left_sums[index, lane] = left_sums[lane]
        tree.open[state.n_open] = index
        state.n_open += 1
    children_are_searched = node.splittable and node.depth + 1 < rules.max_depth
    if not children_are_searched or state.n_free < 2 * state.most_large:
        release_slot(tree, node)


@helper
def _enqueue(tree: GrowingTree, index: int) -> None:
    position = tree.state.n_queued
    while position and tree.nodes[tree.queue[position - 1]].gain >= tree.nodes[index].gain:
        tree.queue[position] = tree.queue[position - 1]
        position -= 1
    tree.queue[position] = index
    tree.state.n_queued += 1


@helper
def _commit_best_first(tree: GrowingTree) -> int:
    """Commit splits until the best one left has no children yet. Return that node, if any."""
    state, max_leaves = tree.state, tree.rules.max_leaves
    if state.n_nodes == 1 and state.n_open:
        _enqueue(tree, 0)
    while state.n_queued and state.n_leaves < max_leaves:
        node = tree.nodes[tree.queue[state.n_queued - 1]]
        if not node.left:
            return tree.queue[state.n_queued - 1]
        node.committed = True
        state.n_queued, state.n_leaves = state.n_queued - 1, state.n_leaves + 1
        for child in range(node.left, node.left + 2):
            if tree.nodes[child].first_imprecise and state.n_leaves < max_leaves:
                state.imprecise_rows += tree.nodes[child].n_rows
            if tree.nodes[child].splittable:
                _enqueue(tree, child)
    return _NO_NODE


@helper
def _split(tree: GrowingTree, index: int, is_last: bool) -> None:
    """Create a node's children. Unless neither needs a search, ask for its rows' partition."""
    state, node = tree.state, tree.nodes[index]
    node.left, searched = state.n_nodes, False
    for lane in range(tree.rules.n_lanes):
        tree.sums[node.left, lane] = tree.left_sums[index, lane]
        tree.sums[node.left + 1, lane] = tree.sums[index, lane] - tree.left_sums[index, lane]
    for side in range(2):
        child = _add_node(tree, mix(node.key, side), node.depth + 1, node.priority)
        child.parent, child.imprecise = index, node.imprecise
        child.splittable = child.splittable and not is_last
        searched = searched or child.splittable
    if searched:
        tree.splitting[state.n_splitting] = index
        state.n_splitting += 1
    else:
        release_slot(tree, node)
    if not tree.rules.max_leaves:
        node.committed = True
        state.n_leaves += 1


@helper
def _split_open_nodes(tree: GrowingTree, due: int) -> None:
    """Split the node `due`, if there is one, and as many others as suit one step."""
    state = tree.state
    to_come, least_priority, n_large = 0, -np.inf, 0
    if due != _NO_NODE:
        to_come, n_large = tree.rules.max_leaves - state.n_leaves, 1
        rank = min(to_come // _SPECULATION, state.n_queued - 1)
        least_priority = tree.nodes[tree.queue[state.n_queued - 1 - rank]].gain
    first_kept = state.n_open
    for position in range(state.n_open - 1, -1, -1):
        index = tree.open[position]
        is_large = tree.nodes[index].n_rows > state.direct_rows
        has_room = state.n_nodes + 2 * (to_come + 1) <= len(tree.nodes)
        if due == _NO_NODE and not has_room:
            raise ValueError(_TOO_MANY_LEAVES)
        fits = state.n_splitting < MOST_SPLITTING - 1 and (
            n_large < state.most_large or not is_large
        )
        if index == due or (fits and has_room and tree.nodes[index].priority >= least_priority):
            _split(tree, index, to_come == 1)
            if is_large and index != due:
                n_large += 1
        else:
            first_kept -= 1
            tree.open[first_kept] = index
    state.n_open -= first_kept
    for position in range(state.n_open):
        tree.open[position] = tree.open[first_kept + position]
