"""LambdaRank's gradients: each pair of a query's rows pulls by what a swap would change in NDCG.

For a pair whose row i is more relevant than its row j, with p = 1 / (1 + exp(f_i - f_j)):

    Δ = |gain_i - gain_j| · |discount_i - discount_j| / (0.01 + |f_i - f_j|)
    gradient_i = -Δ·p        gradient_j = Δ·p        both Hessians = Δ·p·(1 - p)

Gains are over the query's best DCG. The divisor favours the pairs that a small step can swap. With
S = 2·Σ Δ·p, a query's terms are scaled by log₂(1 + S) / S, so that no query drowns the others.

Only the first ranks have a discount, so only the rows that lead need to be sorted and paired with
the rest, and the work is linear in a query's length.

Of rows with equal scores, the less relevant ranks higher. Rows that are equal in both are twins,
and share the mean discount of their ranks. So the order of the rows does not matter.

A default fit adds a pointwise term: the squared error of the grades, about each query's mean.
"""

import math
from typing import NamedTuple

import numpy as np

from stagewise.backends.interface import HostArrays, Rows
from stagewise.objectives.ndcg import Queries, cumulative_discounts
from stagewise.objectives.spread import mean_and_spread
from stagewise.runtime.arrays import THREAD_GAP, Array, Record, aligned_zeros, record_type, round_up
from stagewise.runtime.elementary import exp, scalar_log
from stagewise.runtime.jit import helper
from stagewise.runtime.jobs import Step
from stagewise.runtime.tasks import Task
from stagewise.runtime.vectors import Vector, add_to, load, magnitude, splat, store, where

_WIDTH = 8  # lanes
_ROWS_PER_TASK = 512
_NEAR, _LN2 = 0.01, math.log(2)
_LOWEST = -300.0  # below a query's highest score, so that p is never 0 / 0
_LEADER = record_type(score=np.float64, gain=np.float64, row=np.int64, count=np.int64)


class _Ranking(NamedTuple):
    """What stays the same in every round."""

    rows: Array  # (row), query by query
    starts: Array  # (query + 1): where each query's lie among them
    gains: Array  # (row), in that order, and over the query's best DCG
    weights: Array  # (row), in that order
    grades: Array  # (row), in that order, and over their standard deviation
    pointwise: float  # the sum of a query's Hessians in that term
    loss_shares: Array  # (query): its loss if its DCG is 0, over its best DCG at `cutoff`
    best: Array  # (query): that best DCG
    tasks: Array  # (task + 1): the first query of each
    discounts: Array  # (rank + 1): the sum of those before it. Later ranks have none
    cutoff: int  # of the NDCG that the loss reports


class _Scratch(NamedTuple):
    """One query, for each thread. All but `leaders` are (thread, padded rows)."""

    scores: Array
    powers: Array  # exp(score - highest)
    gains: Array
    discounts: Array  # 1 in the padding, so that no leader is above it
    gradients: Array
    hessians: Array
    twins: Array  # the first row with the same score and gain, if they lead; otherwise itself
    leaders: Array  # (thread, rank) of _LEADER: the best sets of twins, best first


def bind_lambdas(
    arrays: HostArrays, rows: Rows, cutoff: int, n_ranks: int, pointwise: float
) -> Step:
    """The loss is 1 - NDCG at `cutoff`. The pairs are those with a row in the first `n_ranks`."""
    data, team = rows.data, rows.team
    queries = Queries(data.target.values, data.weights)
    longest = int(queries.sizes.max())
    cutoff, n_ranks = min(cutoff, longest), min(n_ranks, longest)
    scales = queries.best_dcg(n_ranks)
    scales[scales == 0] = 1
    best = queries.best_dcg(cutoff) / scales
    shares = queries.shares * data.total_weight / np.where(best > 0, best, 1)
    gains = queries.gains / np.repeat(scales, queries.sizes)
    weights = np.ones(data.n_rows) if data.weights is None else data.weights[queries.rows]
    marks = np.arange(0, data.n_rows + _ROWS_PER_TASK, _ROWS_PER_TASK).clip(max=data.n_rows)
    tasks = np.unique(np.searchsorted(queries.starts, marks))
    discounts = cumulative_discounts(n_ranks)
    grades = data.target.values[queries.rows, 0] / mean_and_spread(data)[1]
    by_row = (gains, weights, grades, float(pointwise))
    ranking = _Ranking(
        queries.rows, queries.starts, *by_row, shares, best, tasks, discounts, cutoff
    )
    shape = (team.size, round_up(longest, _WIDTH) + 2 * THREAD_GAP)
    scores, powers, own_gains, own_discounts, gradients, hessians = aligned_zeros(
        (6, *shape), np.float64
    )
    twins = aligned_zeros(shape, np.int64)
    leaders = np.zeros((team.size, n_ranks + THREAD_GAP), _LEADER)
    scratch = _Scratch(
        scores, powers, own_gains, own_discounts, gradients, hessians, twins, leaders
    )
    return team.bind(_rank_queries, len(tasks) - 1, arrays, ranking, scratch)


@Task
def _rank_queries(
    index: int, worker: int, arrays: HostArrays, ranking: _Ranking, scratch: _Scratch
) -> None:
    """A few queries in turn. Each one's loss is booked to its first row."""
    own = _Scratch(
        scratch.scores[worker],
        scratch.powers[worker],
        scratch.gains[worker],
        scratch.discounts[worker],
        scratch.gradients[worker],
        scratch.hessians[worker],
        scratch.twins[worker],
        scratch.leaders[worker, : len(ranking.discounts) - 1],
    )
    for query in range(ranking.tasks[index], ranking.tasks[index + 1]):
        start, stop = ranking.starts[query], ranking.starts[query + 1]
        rows, weights = ranking.rows[start:stop], ranking.weights[start:stop]
        grades, mean_error = ranking.grades[start:stop], 0.0
        for at in range(len(rows)):
            own.scores[at], own.gains[at] = arrays.scores[0, rows[at]], ranking.gains[start + at]
            mean_error += own.scores[at] - grades[at]
        mean_error, hessian = mean_error / len(rows), ranking.pointwise / len(rows)
        n_leaders = _find_leaders(len(rows), own)
        dcg = _dcg(len(rows), n_leaders, own, ranking)
        arrays.losses[rows[0]] = ranking.loss_shares[query] * max(ranking.best[query] - dcg, 0.0)
        n_leaders = _discount(len(rows), n_leaders, own, ranking.discounts)
        pull = 2 * _pull_pairs(len(rows), n_leaders, own)
        scale = scalar_log(1 + pull) / (_LN2 * pull) if pull > 1e-9 else 1 / _LN2
        for at in range(len(rows)):
            row, twin = rows[at], own.twins[at]
            error = arrays.scores[0, row] - grades[at] - mean_error
            arrays.gradients[0, row] = weights[at] * (scale * own.gradients[twin] + hessian * error)
            arrays.hessians[0, row] = weights[at] * (scale * own.hessians[twin] + hessian)


@helper
def _find_leaders(n_rows: int, own: _Scratch) -> int:
    """Insert each row into the sorted `leaders`, and return how many there are."""
    leaders, n_leaders = own.leaders, 0
    for row in range(n_rows):
        score, gain, place = own.scores[row], own.gains[row], n_leaders
        own.twins[row] = row
        while place and _is_above(score, gain, leaders[place - 1]):
            place -= 1
        if place and leaders[place - 1].score == score and leaders[place - 1].gain == gain:
            leaders[place - 1].count += 1
            own.twins[row] = leaders[place - 1].row
        elif place < len(leaders):
            n_leaders = min(n_leaders + 1, len(leaders))
            for at in range(n_leaders - 1, place, -1):
                leaders[at] = leaders[at - 1]
            new = leaders[place]
            new.score, new.gain, new.row, new.count = score, gain, row, 1
    return n_leaders


@helper
def _is_above(score: float, gain: float, leader: Record) -> bool:
    return bool(score > leader.score or (score == leader.score and gain < leader.gain))


@helper
def _dcg(n_rows: int, n_leaders: int, own: _Scratch, ranking: _Ranking) -> float:
    """Rows with equal scores share their gains. The last such may be more than the leaders hold."""
    dcg, rank, at, cutoff = 0.0, 0, 0, ranking.cutoff
    while at < n_leaders and rank < cutoff:
        score, gain, count = own.leaders[at].score, 0.0, 0
        while at < n_leaders and own.leaders[at].score == score:
            gain += own.leaders[at].gain * own.leaders[at].count
            count, at = count + own.leaders[at].count, at + 1
        if at == len(own.leaders):
            gain, count = 0.0, 0
            for row in range(n_rows):
                if own.scores[row] == score:
                    gain, count = gain + own.gains[row], count + 1
        discount = ranking.discounts[min(rank + count, cutoff)] - ranking.discounts[rank]
        dcg, rank = dcg + gain / count * discount, rank + count
    return dcg


@helper
def _discount(n_rows: int, n_leaders: int, own: _Scratch, before: Array) -> int:
    """Give each row its discount, and return how many of the leaders have one."""
    for row in range(n_rows):
        own.discounts[row] = 0.0
    rank, n_ranks, at = 0, len(before) - 1, 0
    while at < n_leaders and rank < n_ranks:
        leader = own.leaders[at]
        stop = min(rank + leader.count, n_ranks)
        own.discounts[leader.row] = (before[stop] - before[rank]) / leader.count
        rank, at = stop, at + 1
    for row in range(n_rows):
        own.discounts[row] = own.discounts[own.twins[row]]
    for row in range(n_rows, n_rows + _WIDTH):
        own.discounts[row] = 1.0
    return at


@helper
def _pull_pairs(n_rows: int, n_leaders: int, own: _Scratch) -> float:
    """Pair each leader with the rows below it, and return Σ Δ·p.

    Of twins, only the first gets its whole sums.
    """
    powers, zero, highest = own.powers, splat(0.0, _WIDTH), own.leaders[0].score
    pulls = zero
    for row in range(0, n_rows, _WIDTH):
        shifted = load(own.scores, row, _WIDTH) - highest
        store(powers, row, exp(where(shifted > _LOWEST, shifted, _LOWEST)))
        store(own.gradients, row, zero)
        store(own.hessians, row, zero)
    for leader in own.leaders[:n_leaders]:
        power, discount, count = powers[leader.row], own.discounts[leader.row], float(leader.count)
        gradients = hessians = zero
        for row in range(0, n_rows, _WIDTH):
            drop = discount - load(own.discounts, row, _WIDTH)
            change = (leader.gain - load(own.gains, row, _WIDTH)) * where(drop > 0, drop, 0.0)
            change = change / (_NEAR + magnitude(leader.score - load(own.scores, row, _WIDTH)))
            others = load(powers, row, _WIDTH)
            inverse = 1.0 / (power + others)
            overtakes, stays = others * inverse, power * inverse
            pull = change * where(change > 0, overtakes, stays)
            curvature = magnitude(change) * overtakes * stays
            add_to(own.gradients, row, pull * count)
            add_to(own.hessians, row, curvature * count)
            gradients, hessians = gradients - pull, hessians + curvature
            pulls = pulls + magnitude(pull) * count
        own.gradients[leader.row] += _sum_of(gradients)
        own.hessians[leader.row] += _sum_of(hessians)
    return _sum_of(pulls)


@helper
def _sum_of(lanes: Vector) -> float:
    """In one order on every processor."""
    total = 0.0
    for lane in range(_WIDTH):
        total += lanes[lane]
    return total
