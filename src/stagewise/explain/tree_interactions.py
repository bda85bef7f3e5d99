"""Exact Shapley interactions of the players, handed out to their columns.

In the terms of `paths.py`, a leaf gives players i and j the interaction

    value · ∫₀¹ rᵢ(t) · rⱼ(t) · Πₖ aₖ(t) dt,

of which cells (i, j) and (j, i) each hold half. So what a split credits to its player, point by
point, is multiplied by the ratio of each other player above it. That is one walk for all pairs.
"""

from typing import NamedTuple

import numpy as np

from stagewise.data.table import Piece
from stagewise.explain.paths import (
    ROWS,
    Path,
    Trees,
    Walk,
    next_edge,
    pass_up,
    ratio_change,
    start_path,
    sum_at,
)
from stagewise.runtime.arrays import Array, aligned_zeros
from stagewise.runtime.jit import helper
from stagewise.runtime.tasks import Task
from stagewise.runtime.vectors import add_to, load, splat, store, where


class Slots(NamedTuple):
    """Where a block sums its values. Slot `p` is player `p`'s, and the `meetings` come after."""

    meetings: Array  # (meetings, 2): the players that share a path
    of_players: Array  # (players, players): their meeting's slot


class Members(NamedTuple):
    """The columns of the players."""

    starts: Array  # (players + 1,)
    columns: Array  # (members,)
    shares: Array  # (members, padded rows): of their player's interactions


class Results(NamedTuple):
    values: Array  # (players, scores, padded rows): the SHAP values
    shared: Array  # likewise: the part of them that is interaction with other players
    cells: Array  # (columns, columns, scores, rows). Each row of a matrix sums to 0


def find_slots(walk: Walk, parents: Array) -> Slots:
    """`parents` has each split's, or -1."""
    players, met = walk.trees.players, np.zeros((walk.n_players, walk.n_players), bool)
    below, above = players, np.arange(len(players))
    while len(above := parents[above]):
        below, above = below[above >= 0], above[above >= 0]
        met[below, players[above]] = met[players[above], below] = True
    first, second = np.divmod(np.flatnonzero(np.triu(met, 1)), walk.n_players or 1)
    slots = np.zeros(met.shape, np.int32)
    slots[first, second] = slots[second, first] = walk.n_players + np.arange(len(first))
    return Slots(np.c_[first, second], slots)


def tree_interactions(
    walk: Walk,
    slots: Slots,
    members: Members,
    centred: bool,
    table: Piece,
    n_jobs: int | None,
    cells: Array,
) -> Results:
    """Add to `cells`. If `centred`, every value loses its mean over the scores."""
    results = Results(walk.by_player(table.n_rows), walk.by_player(table.n_rows), cells)
    with walk.team_for(table, n_jobs) as team:
        n_slots = walk.n_players + len(slots.meetings)
        totals = aligned_zeros((team.size, n_slots, walk.n_scores * ROWS), float)
        scratch = (walk.like_sums(team), totals)
        walk.run(_interact_block, table, team, slots, members, centred, *scratch, results)
    return results


@Task
def _interact_block(
    block: int,
    worker: int,
    bins: Array,
    start: int,
    first_row: int,
    trees: Trees,
    paths: Path,
    slots: Slots,
    members: Members,
    centred: bool,
    all_credits: Array,
    all_totals: Array,
    results: Results,
) -> None:
    """`credits` are laid out like a path's sums, and `totals` by slot, score and row."""
    path, row, width = start_path(paths, worker), start + block * ROWS, trees.values.shape[1]
    credits, totals = all_credits[worker], all_totals[worker]
    for at in range(0, totals.size, ROWS):
        store(totals, at, splat(0.0, ROWS))
    for tree in range(len(trees.starts) - 1):
        level, first_score = 0, tree * width % results.values.shape[1]
        while True:
            level = next_edge(level, tree, bins, row, trees, path)
            if not level:
                break
            for q in range(len(trees.points)):
                change = ratio_change(level, q, trees, path)
                for k in range(width):
                    at = sum_at(level, k, q, path)
                    below = load(path.sums, at, ROWS)
                    pass_up(level, at, below * change, path, credits)
                    pass_up(level, at, below, path, path.sums)
            if path.edges[level - 1].side:  # both edges of a split have the same players above
                _credit_split(level, first_score, trees, path, slots, credits, totals)
    if centred:
        _centre(totals)
    _hand_out(first_row + row, slots, members, totals, results)


@helper
def _credit_split(
    level: int,
    first_score: int,
    trees: Trees,
    path: Path,
    slots: Slots,
    credits: Array,
    totals: Array,
) -> None:
    """Credit the split whose right edge leads to `level`: to its player, and to each meeting."""
    player, zero, stride = path.edges[level].player, splat(0.0, ROWS), totals.shape[1]
    for k in range(trees.values.shape[1]):
        at, score = sum_at(level - 1, k, 0, path), (first_score + k) * ROWS
        whole, if_failed = zero, zero
        for q in range(len(trees.points)):
            credit = load(credits, at + q * ROWS, ROWS)
            whole, if_failed = whole + credit, if_failed + credit * trees.failing[q]
        add_to(totals, player * stride + score, whole)
        for above in range(1, level):
            if not path.edges[above].is_last:
                continue
            if_passed = zero
            for q in range(len(trees.points)):
                if_passed = if_passed + load(credits, at + q * ROWS, ROWS) * path.ratios[above, q]
            joint = where(load(path.passes, above * ROWS, ROWS) > 0, if_passed, if_failed)
            slot = slots.of_players[player, path.edges[above].player]
            add_to(totals, slot * stride + score, joint)


@helper
def _centre(totals: Array) -> None:
    stride = totals.shape[1]
    for first in range(0, totals.size, stride):
        total = splat(0.0, ROWS)
        for at in range(first, first + stride, ROWS):
            total = total + load(totals, at, ROWS)
        for at in range(first, first + stride, ROWS):
            add_to(totals, at, total * (-ROWS / stride))


@helper
def _hand_out(row: int, slots: Slots, members: Members, totals: Array, results: Results) -> None:
    """Write a block's totals, whose first row is `row`, to the results."""
    (n_players, n_scores, stride), cells = results.values.shape, results.cells
    for at in range(n_players * n_scores):
        store(results.values, at * stride + row, load(totals, at * ROWS, ROWS))
    amounts, rows = totals[:1, :ROWS], slice(row, row + ROWS)  # the first slot is free again
    for meeting in range(len(slots.meetings)):
        one, other = slots.meetings[meeting, 0], slots.meetings[meeting, 1]
        for k in range(n_scores):
            half = 0.5 * load(totals, ((n_players + meeting) * n_scores + k) * ROWS, ROWS)
            add_to(results.shared, (one * n_scores + k) * stride + row, half)
            add_to(results.shared, (other * n_scores + k) * stride + row, half)
            for a in range(members.starts[one], members.starts[one + 1]):
                own = half * load(members.shares, a * stride + row, ROWS)
                for b in range(members.starts[other], members.starts[other + 1]):
                    i, j = members.columns[a], members.columns[b]
                    if i != j:
                        store(totals, 0, own * load(members.shares, b * stride + row, ROWS))
                        _move(amounts[0], cells[i, i, k, rows], cells[i, j, k, rows])
                        _move(amounts[0], cells[j, j, k, rows], cells[j, i, k, rows])


@helper
def _move(amounts: Array, source: Array, target: Array) -> None:
    for row in range(len(source)):
        source[row] -= amounts[row]
        target[row] += amounts[row]
