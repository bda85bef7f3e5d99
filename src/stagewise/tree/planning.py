"""Turn the nodes that a step has created into requests for sums and searches.

Of two large siblings only the smaller is summed; the other is its parent less that one.
"""

import numpy as np

from stagewise.runtime.arrays import Array, Record
from stagewise.runtime.jit import helper
from stagewise.runtime.scalars import mix
from stagewise.runtime.tasks import Task
from stagewise.tree.frontier import release_slot
from stagewise.tree.nodes import NO_SLOT, Sapling, Work
from stagewise.tree.partition import count_rows
from stagewise.tree.rules import Constraints


@helper
def _may_join(nodes: Array, index: int, owner: int, constraints: Constraints) -> bool:
    """Whether the branch that leads to a node may also split on a feature of this owner."""
    first, count, at = -1, 1, index  # counts up to two other owners, which is all that is asked
    while at and constraints.most_owners:
        at = nodes[at].parent
        other = constraints.owners[nodes[at].feature]
        if other != owner and other != first:
            first, count = other, count + 1
    for group in constraints.groups:
        inside, at = group[owner], index
        while at and inside:
            at = nodes[at].parent
            inside = group[constraints.owners[nodes[at].feature]]
        if inside:
            return True
    return not len(constraints.groups) and count <= max(constraints.most_owners, 1)


@helper
def _draw_features(key: int, count: int, features: Array, allowed: Array) -> None:
    """Allow `count` of `features`, uniformly at random, by Floyd's method."""
    for last in range(max(len(features) - count, 0), len(features)):
        pick = features[(mix(key, last + 2) >> 31) * (last + 1) >> 32]
        allowed[features[last] if allowed[pick] else pick] = True


@helper
def _size(tree: Sapling, bounds: Array, node: int, sibling: int) -> int:
    """On a cluster the count comes with the histograms. Until then, Hessians rank the siblings."""
    if tree.state[0].alone:
        return count_rows(bounds, node)
    return 2 + (tree.sums[node, 0] > tree.sums[sibling, 0])


@helper
def _request(tree: Sapling, work: Work, index: int, summed: bool, less: int) -> None:
    state, node = tree.state[0], tree.nodes[index]
    if summed:
        state.n_free -= 1
        node.slot = tree.free_slots[state.n_free]
    request = work.requests[state.n_requests]
    request.node, request.less, request.winner = index, less, 0
    request.peak, request.settled = -np.inf, not node.splittable
    state.n_requests += 1


@helper
def _request_children(tree: Sapling, work: Work, parent: Record, terms: Record) -> None:
    right_is_smaller = tree.nodes[parent.left + 1].n_rows < tree.nodes[parent.left].n_rows
    smaller, larger = parent.left + right_is_smaller, parent.left + 1 - right_is_smaller
    heir = tree.nodes[larger]
    if parent.slot != NO_SLOT and heir.splittable and heir.n_rows > terms.direct_rows:
        heir.slot, parent.slot = parent.slot, NO_SLOT
        _request(tree, work, smaller, True, NO_SLOT)
        _request(tree, work, larger, False, tree.nodes[smaller].slot)
        return
    release_slot(tree, parent)
    for child in range(parent.left, parent.left + 2):
        if tree.nodes[child].splittable:
            _request(tree, work, child, tree.nodes[child].n_rows > terms.direct_rows, NO_SLOT)


@helper
def _slice_rows(tree: Sapling, work: Work, bounds: Array, terms: Record) -> None:
    """Cut our rows to be summed into shares for the threads. Further slices get spare slots."""
    state, n_rows = tree.state[0], 0
    requests = work.requests[: state.n_requests]
    for request in requests:
        node = tree.nodes[request.node]
        if node.slot != NO_SLOT and request.less == NO_SLOT:
            n_rows += count_rows(bounds, request.node)
    size = max(-(-n_rows // terms.n_slices), terms.slice_rows)
    state.n_slices = n_further = 0
    for request in requests:
        node = tree.nodes[request.node]
        if node.slot == NO_SLOT or request.less != NO_SLOT:
            continue
        n_rows = count_rows(bounds, request.node)
        count = max((n_rows + size // 2) // size, 1)
        for part in range(count):
            own = work.slices[state.n_slices]
            own.node = request.node
            own.start, own.stop = n_rows * part // count, n_rows * (part + 1) // count
            own.slot = len(tree.free_slots) + n_further if part else node.slot
            state.n_slices, n_further = state.n_slices + 1, n_further + (part > 0)
    state.build_tasks = terms.n_panels * state.n_slices
    state.merge_tasks = terms.n_threads if n_further else 0


@Task
def plan(
    _: int,
    worker: int,
    tree: Sapling,
    work: Work,
    bounds: Array,
    features: Array,
    described: Array,
    constraints: Constraints,
    all_terms: Array,
) -> None:
    """`features` lists the positions in `described`: the favoured first, in the table's order."""
    state, terms = tree.state[0], all_terms[0]
    state.n_requests = 0
    if state.n_nodes == 1:
        root = tree.nodes[0]
        root.n_rows = _size(tree, bounds, 0, 0)
        if root.splittable and len(features):
            _request(tree, work, 0, root.n_rows > terms.direct_rows, NO_SLOT)
    for index in tree.expanded[: state.n_expanded]:
        parent = tree.nodes[index]
        for child in range(parent.left, parent.left + 2):
            tree.nodes[child].n_rows = _size(tree, bounds, child, 2 * parent.left + 1 - child)
            tree.nodes[child].splittable &= tree.nodes[child].n_rows > 1
        _request_children(tree, work, parent, terms)
    _slice_rows(tree, work, bounds, terms)
    state.search_tasks = terms.n_panels * state.n_requests
    constrained = constraints.most_owners > 0 or len(constraints.groups) > 0
    for number in range(
        state.n_requests if constrained or terms.max_features < len(features) else 0
    ):
        index, eligible, count = work.requests[number].node, features, 0
        if constrained:
            for at in features:
                work.eligible[count] = at
                count += _may_join(
                    tree.nodes, index, constraints.owners[described[at].index], constraints
                )
            eligible = work.eligible[:count]
        key, allowed, n_favoured = tree.nodes[index].key, work.allowed[number], 0
        for position in range(len(allowed)):
            allowed[position] = False
        while (
            n_favoured < len(eligible)
            and constraints.favoured[described[eligible[n_favoured]].index]
        ):
            n_favoured += 1
        count = int(np.ceil(terms.favoured_share * n_favoured))
        _draw_features(~key, count, eligible[:n_favoured], allowed)
        _draw_features(key, terms.max_features, eligible[n_favoured:], allowed)
