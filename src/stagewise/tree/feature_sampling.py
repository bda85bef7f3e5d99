"""The features that a node may split on: those that interaction constraints allow, or a draw."""

from typing import NamedTuple

import numpy as np

from stagewise.runtime.arrays import Array
from stagewise.runtime.jit import helper
from stagewise.runtime.scalars import mix
from stagewise.tree.nodes import GrowingTree
from stagewise.tree.rules import Constraints
from stagewise.tree.spec import TreeSpec


class FeatureDraws(NamedTuple):
    """A position is a feature's place in the back end's order, on which no draw depends."""

    positions: Array  # all of them: the favoured features first, and then by the table's order
    indices: Array  # (position): the feature's index in the table
    constraints: Constraints
    eligible: Array  # room to list positions


def allocate_feature_draws(spec: TreeSpec, features: Array) -> FeatureDraws:
    indices = features["index"].copy()
    positions = np.lexsort((indices, ~spec.constraints.favoured[indices]))
    return FeatureDraws(positions, indices, spec.constraints, np.zeros_like(positions))


@helper
def choose_tree_features(tree: GrowingTree, draws: FeatureDraws, drawn: Array) -> None:
    """Fill `drawn`, by position. If every tree may use every feature, it stays all true."""
    if tree.rules.tree_features >= len(drawn):
        return
    count, own_score = 0, tree.state.number % tree.rules.trees_per_round
    for position in draws.positions:
        drawn[position], score = False, draws.constraints.scores[draws.indices[position]]
        if score < 0 or score == own_score:
            draws.eligible[count] = position
            count += 1
    _draw(mix(tree.state.key, -3), tree.rules.tree_features, draws.eligible[:count], drawn)


@helper
def choose_features(
    tree: GrowingTree, node: int, draws: FeatureDraws, drawn: Array, allowed: Array
) -> None:
    """Fill `allowed` from the tree's features, in the same way."""
    constraints, eligible = draws.constraints, draws.positions
    is_constrained = constraints.most_owners > 0 or len(constraints.groups) > 0
    if is_constrained or tree.rules.tree_features < len(drawn):
        count = 0
        for position in draws.positions:
            owner = constraints.owners[draws.indices[position]]
            if drawn[position] and (
                not is_constrained or _may_join(tree.nodes, node, owner, constraints)
            ):
                draws.eligible[count] = position
                count += 1
        eligible = draws.eligible[:count]
    elif tree.rules.max_features >= len(eligible):
        return
    for position in range(len(allowed)):
        allowed[position] = False
    n_favoured, key = 0, tree.nodes[node].key
    while n_favoured < len(eligible) and constraints.favoured[draws.indices[eligible[n_favoured]]]:
        n_favoured += 1
    n_drawn = int(np.ceil(tree.rules.favoured_share * n_favoured))
    _draw(~key, n_drawn, eligible[:n_favoured], allowed)
    _draw(key, tree.rules.max_features, eligible[n_favoured:], allowed)


@helper
def _may_join(nodes: Array, index: int, owner: int, constraints: Constraints) -> bool:
    """Whether the branch that leads to a node may also split on a feature of this owner."""
    if constraints.most_owners:
        return _count_owners(nodes, index, owner, constraints.owners) <= constraints.most_owners
    for group in constraints.groups:
        inside, at = group[owner], index
        while at and inside:
            at = nodes[at].parent
            inside = group[constraints.owners[nodes[at].feature]]
        if inside:
            return True
    return False


@helper
def _count_owners(nodes: Array, index: int, owner: int, owners: Array) -> int:
    """Of `owner` and those above a node: 1, 2, or something more."""
    last_other, count = -1, 1
    while index:
        index = nodes[index].parent
        other = owners[nodes[index].feature]
        if other != owner and other != last_other:
            last_other, count = other, count + 1
    return count


@helper
def _draw(key: int, count: int, positions: Array, allowed: Array) -> None:
    """Allow `count` of `positions`, uniformly at random, by Floyd's method."""
    for last in range(max(len(positions) - count, 0), len(positions)):
        pick = positions[(mix(key, last + 2) >> 31) * (last + 1) >> 32]
        allowed[positions[last] if allowed[pick] else pick] = True
