"""Choose among splits whose scores are equal but for rounding.

A node's split is the one of the lowest feature, and then bin, among those that tie with the highest
score. That does not depend on which features share a panel.

Each panel is searched in one pass, before the highest score of all is known, and keeps the split
that would win among its own. That is nearly always enough. Where three scores form a chain, in
which the middle one ties with both ends and they do not tie with each other, a panel may have kept
the wrong one. The node is then searched again, with its highest score known from the start.
"""

from typing import Any

import numpy as np

from stagewise.runtime.arrays import Array, Record
from stagewise.runtime.jit import helper
from stagewise.runtime.jobs import Counted, Job
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Team
from stagewise.tree.nodes import GrowingTree, Requests
from stagewise.tree.rules import Criterion


@helper
def least_tied(score: float, noise: float, criterion: int) -> float:
    """The lowest score that ties with `score`. Rounding alone can produce the gain `noise`."""
    slack = 1e-12 * abs(score) + noise
    if criterion == Criterion.SQUARES:
        slack += 2 * np.sqrt(score * noise)
    return score - slack


@helper
def takes_lead(score: float, feature: int, bin_: int, best: Record, criterion: int) -> bool:
    """Whether a split should replace a panel's `best`. Features must come in ascending order."""
    if score > best.peak:
        best.floor = least_tied(score, best.noise, criterion)
        if best.score < best.floor:
            best.passed_over = best.peak
        best.peak = score
    if score < best.floor:
        return False
    return best.score < best.floor or (feature == best.feature and bin_ < best.bin)


@helper
def _pick_winner(request: Record, candidates: Array) -> None:
    """Settle a request from its panels' candidates, or else leave it its highest score."""
    peak = floor = -np.inf
    for own in candidates:
        if own.peak > peak:
            peak, floor = own.peak, own.floor
    winner, doubtful = -1, False
    for panel, own in enumerate(candidates):
        if own.score >= floor and (winner < 0 or own.feature < candidates[winner].feature):
            winner = panel
        if own.peak >= floor and (own.score < floor or own.passed_over >= floor):
            doubtful = True
    request.settled = not doubtful or peak == request.peak
    request.winner, request.peak = winner, peak


@Task
def _pick_winners(_: int, worker: int, state: Record, requests: Requests) -> None:
    """Leave the requests pending if any of them needs a second search."""
    state.n_pending = 0
    for number in range(state.n_requests):
        request = requests.listed[number]
        if not request.settled:
            _pick_winner(request, requests.candidates[number])
        if not request.settled:
            state.n_pending = state.n_requests


def bind_find_splits(
    search: Task, tree: GrowingTree, requests: Requests, team: Team, *arguments: Any
) -> Job:
    """The job that settles all requests.

    `search(panel * n_requests + request, worker, tree, requests, *arguments)` finds a candidate.
    """
    n_searches = Counted(tree.state, "n_pending", times=requests.candidates.shape[1])
    once = team.bind(search, n_searches, tree, requests, *arguments)
    once += team.bind(_pick_winners, 1, tree.state, requests)
    return once + once
