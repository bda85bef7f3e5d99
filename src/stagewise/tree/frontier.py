"""Decide which nodes to expand next, from the splits found so far.

Without a limit on leaves, every split is kept and nodes are expanded newest first, which keeps
their histograms in the cache. With a limit, splits are committed strictly in order of gain, but
several promising nodes are expanded ahead of their turn so that a step has work to share. The
tree depends on neither order.
"""

import numpy as np

from stagewise.runtime.arrays import Array, Record
from stagewise.runtime.bit_sets import copy_set
from stagewise.runtime.jit import helper
from stagewise.runtime.scalars import mix
from stagewise.runtime.tasks import Task
from stagewise.tree.nodes import MOST_EXPANDED, NO_SLOT, Sapling, Work

_LEAST_GAIN, _CLEAR_GAIN = 4.0, 256.0  # in units of a node's rounding noise
_SPECULATION = 4  # expand ahead by at most this fraction's inverse of the leaves still to come


@helper
def _can_split(sums: Array, depth: int, terms: Record) -> bool:
    if depth >= terms.max_depth or sums[0] < 2 * terms.min_hessian:
        return False
    if terms.first_gradient == 2 and sums[1] < 2 * terms.min_count:
        return False
    if terms.class_weights:
        for lane in range(terms.first_gradient, terms.n_lanes):
            if abs(sums[lane]) == sums[0]:
                return False
    return True


@helper
def _add_node(tree: Sapling, key: int, depth: int, priority: float, terms: Record) -> Record:
    """Append a node whose sums are already in place."""
    index = tree.state[0].n_nodes
    node = tree.nodes[index]
    node.key, node.depth, node.priority, node.left, node.slot = key, depth, priority, 0, NO_SLOT
    node.splittable = _can_split(tree.sums[index], depth, terms)
    node.committed = node.blurred = node.first_blurred = False
    tree.state[0].n_nodes += 1
    return node


@helper
def release_slot(tree: Sapling, node: Record) -> None:
    if node.slot != NO_SLOT:
        tree.free_slots[tree.state[0].n_free], node.slot = node.slot, NO_SLOT
        tree.state[0].n_free += 1


@Task
def plant(_: int, worker: int, tree: Sapling, shard_totals: Array, all_terms: Array) -> None:
    state, terms = tree.state[0], all_terms[0]
    state.n_nodes = state.n_open = state.n_queued = state.n_expanded = state.blurred_rows = 0
    state.n_leaves, state.n_free = 1, len(tree.free_slots)
    for position in range(state.n_free):
        tree.free_slots[position] = state.n_free - 1 - position
    for lane in range(terms.n_lanes):
        tree.sums[0, lane] = 0.0
        for totals in shard_totals:
            tree.sums[0, lane] += totals[lane]
    _add_node(tree, mix(terms.key, -2), 0, np.inf, terms)


@helper
def _adopt_split(tree: Sapling, work: Work, number: int, terms: Record) -> None:
    """Give a searched node the best of its panels' candidates, if that is worth having."""
    state, index = tree.state[0], work.requests[number].node
    node, winner = tree.nodes[index], work.requests[number].winner
    if node.splittable:
        best = work.candidates[number, winner]
        if 0 <= best.score < _CLEAR_GAIN * best.noise and not node.blurred:
            node.blurred = node.first_blurred = True
            if index == 0 or not terms.max_leaves:  # otherwise it counts once it is in the tree
                state.blurred_rows += node.n_rows
        node.splittable = best.gain > (-np.inf if terms.class_weights else _LEAST_GAIN * best.noise)
        node.gain, node.priority = best.gain, min(best.gain, node.priority)
        node.feature, node.bin, node.missing = best.feature, best.bin, best.missing
        node.by_levels = best.by_levels
        if best.by_levels:
            copy_set(best.left_levels, node.left_levels)
    if node.splittable:
        for lane in range(terms.n_lanes):
            tree.left_sums[index, lane] = work.candidate_sums[number, winner, lane]
        tree.open[state.n_open] = index
        state.n_open += 1
    if not node.splittable or node.depth + 1 == terms.max_depth or state.n_free < 2 * terms.n_large:
        release_slot(tree, node)


@helper
def _enqueue(tree: Sapling, index: int) -> None:
    position = tree.state[0].n_queued
    while position and tree.nodes[tree.queue[position - 1]].gain >= tree.nodes[index].gain:
        tree.queue[position] = tree.queue[position - 1]
        position -= 1
    tree.queue[position] = index
    tree.state[0].n_queued += 1


@helper
def _commit_best_first(tree: Sapling, terms: Record) -> int:
    """Commit splits until the best one left is not expanded yet. Return that node, or -1."""
    state = tree.state[0]
    if state.n_nodes == 1 and state.n_open:
        _enqueue(tree, 0)
    while state.n_queued and state.n_leaves < terms.max_leaves:
        node = tree.nodes[tree.queue[state.n_queued - 1]]
        if not node.left:
            return tree.queue[state.n_queued - 1]
        node.committed = True
        state.n_queued, state.n_leaves = state.n_queued - 1, state.n_leaves + 1
        for child in range(node.left, node.left + 2):
            if tree.nodes[child].first_blurred and state.n_leaves < terms.max_leaves:
                state.blurred_rows += tree.nodes[child].n_rows
            if tree.nodes[child].splittable:
                _enqueue(tree, child)
    return -1


@helper
def _expand(tree: Sapling, index: int, last: bool, terms: Record) -> None:
    """Create a node's children. Unless neither needs a search, ask for its rows to be divided."""
    state, node = tree.state[0], tree.nodes[index]
    node.left, searched = state.n_nodes, False
    for lane in range(terms.n_lanes):
        tree.sums[node.left, lane] = tree.left_sums[index, lane]
        tree.sums[node.left + 1, lane] = tree.sums[index, lane] - tree.left_sums[index, lane]
    for side in range(2):
        child = _add_node(tree, mix(node.key, side), node.depth + 1, node.priority, terms)
        child.parent, child.blurred = index, node.blurred
        child.splittable &= not last
        searched |= child.splittable
    if searched:
        tree.expanded[state.n_expanded] = index
        state.n_expanded += 1
    else:
        release_slot(tree, node)
    if not terms.max_leaves:
        node.committed = True
        state.n_leaves += 1


@helper
def _expand_open(tree: Sapling, due: int, terms: Record) -> None:
    """Expand the node `due`, if there is one, and as many others as suit one step."""
    state, least_priority, n_large = tree.state[0], -np.inf, 1
    to_come = terms.max_leaves - state.n_leaves if terms.max_leaves else 0
    if terms.max_leaves:
        rank = min(to_come // _SPECULATION, state.n_queued - 1)
        least_priority = tree.nodes[tree.queue[state.n_queued - 1 - rank]].gain
    else:
        n_large = 0
    kept = state.n_open
    for position in range(state.n_open - 1, -1, -1):
        index = tree.open[position]
        large = tree.nodes[index].n_rows > terms.direct_rows
        fits = state.n_expanded < MOST_EXPANDED - 1 and n_large + large <= terms.n_large
        room = state.n_nodes + 2 * (to_come + 1) <= len(tree.nodes)
        if index == due or (fits and room and tree.nodes[index].priority >= least_priority):
            _expand(tree, index, to_come == 1, terms)
            n_large += large and index != due
        else:
            state.overflowed |= not (room or terms.max_leaves)
            kept -= 1
            tree.open[kept] = index
    state.n_open -= kept
    for position in range(state.n_open):
        tree.open[position] = tree.open[kept + position]


@Task
def advance(_: int, worker: int, tree: Sapling, work: Work, all_terms: Array) -> None:
    """Take in a step's candidates, and choose the next step's nodes: none when the tree is done."""
    state, terms = tree.state[0], all_terms[0]
    for number in range(state.n_requests):
        _adopt_split(tree, work, number, terms)
    state.n_expanded = 0
    while state.n_expanded == 0 and not state.overflowed:
        due = _commit_best_first(tree, terms) if terms.max_leaves else -1
        if due < 0 and (terms.max_leaves or not state.n_open):
            break
        _expand_open(tree, due, terms)
    state.split_tasks = 0 if state.overflowed else terms.n_shards * state.n_expanded
