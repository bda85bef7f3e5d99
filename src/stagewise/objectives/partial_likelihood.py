"""Cox's loss and its derivatives, in a few passes over the rows and the times of events.

With R(t) = Σ w·exp(f) over the rows at risk at t, and D(t) the weight of the events at t:

    loss = Σ D(t)·ln R(t) - Σ w·event·f        Λ(t) = Σ D(s) / R(s), over s ≤ t
    gradient = w·(exp(f)·Λ(time) - event)      Hessian = w·exp(f)·Λ(time)

That Hessian holds Λ fixed. It bounds the true one from above, and a weight of 2 acts as two rows.
"""

from typing import NamedTuple

import numpy as np

from stagewise.backends.interface import HostArrays, Rows
from stagewise.data.hazards import breslow, event_steps
from stagewise.runtime.arrays import Array, aligned_zeros, round_up
from stagewise.runtime.elementary import exp, log
from stagewise.runtime.jobs import Step
from stagewise.runtime.reductions import LANES, larger, largest
from stagewise.runtime.tasks import Task
from stagewise.runtime.vectors import load, store, where

_ROWS_PER_TASK = 4096
_LOWEST = -600.0  # below the highest score. R(t) then never underflows


class _RiskSets(NamedTuple):
    """Step 0 is before the first event, and each further step a time of events."""

    weights: Array  # (row)
    events: Array  # (row): its weight, or 0 if it is censored
    last_steps: Array  # (row): the last at which it is at risk
    step_events: Array  # (step): D
    highest: Array  # (1): the highest score
    risks: Array  # (padded rows): exp(f - highest)
    at_risk: Array  # (padded steps): R, over exp(highest); and then its logarithm
    hazards: Array  # (step): Λ, times exp(highest)


def bind_partial_likelihood(arrays: HostArrays, rows: Rows) -> Step:
    data, team = rows.data, rows.team
    lifetimes, weights = data.target.values, data.weights
    _, step_events, last_steps = event_steps(lifetimes, weights)
    weights, n_steps = np.ones(data.n_rows) if weights is None else weights, len(step_events) + 1
    sets = _RiskSets(
        weights,
        weights * lifetimes[:, 1],
        last_steps.astype(np.uint32),
        np.r_[0.0, step_events],
        np.zeros(1),
        aligned_zeros((len(arrays.losses),), np.float64),
        aligned_zeros((round_up(n_steps, LANES),), np.float64),
        np.zeros(n_steps),
    )
    n_tasks = -(-data.n_rows // _ROWS_PER_TASK)
    return (
        team.bind(_find_highest, 1, arrays.scores[0, : data.n_rows], sets)
        + team.bind(_exponentiate, n_tasks, arrays.scores[0], sets)
        + team.bind(_accumulate, 1, sets)
        + team.bind(_differentiate, n_tasks, arrays, sets)
    )


@Task
def _find_highest(_: int, worker: int, scores: Array, sets: _RiskSets) -> None:
    """The scores are shifted by it, so that nothing overflows."""
    highest, in_vectors = scores[0], len(scores) // LANES * LANES
    if in_vectors:
        tops = load(scores, 0, LANES)
        for row in range(0, in_vectors, LANES):
            tops = larger(load(scores, row, LANES), tops)
        highest = largest(tops)
    for score in scores[in_vectors:]:
        highest = max(highest, score)
    sets.highest[0] = highest


@Task
def _exponentiate(index: int, worker: int, scores: Array, sets: _RiskSets) -> None:
    """Fill one stretch of `sets.risks`."""
    start = index * _ROWS_PER_TASK
    for row in range(start, min(start + _ROWS_PER_TASK, len(sets.risks)), LANES):
        shifted = load(scores, row, LANES) - sets.highest[0]
        store(sets.risks, row, exp(where(shifted > _LOWEST, shifted, _LOWEST)))


@Task
def _accumulate(_: int, worker: int, sets: _RiskSets) -> None:
    """R from the last step back, and then Λ from the first on. One thread fixes the order."""
    at_risk, n_steps, total = sets.at_risk, len(sets.hazards), 0.0
    for step in range(len(at_risk)):
        at_risk[step] = 0.0
    for row in range(len(sets.weights)):
        at_risk[sets.last_steps[row]] += sets.weights[row] * sets.risks[row]
    for step in range(n_steps - 1, -1, -1):
        total += at_risk[step]
        at_risk[step] = total
    total = 0.0
    for step in range(1, n_steps):
        total += sets.step_events[step] / at_risk[step]
        sets.hazards[step] = total
    for step in range(0, n_steps, LANES):
        store(at_risk, step, log(load(at_risk, step, LANES)))


@Task
def _differentiate(index: int, worker: int, arrays: HostArrays, sets: _RiskSets) -> None:
    """One stretch of rows."""
    start, highest = index * _ROWS_PER_TASK, sets.highest[0]
    for row in range(start, min(start + _ROWS_PER_TASK, len(sets.weights))):
        step, event = sets.last_steps[row], sets.events[row]
        expected = sets.weights[row] * sets.risks[row] * sets.hazards[step]
        score = max(arrays.scores[0, row] - highest, _LOWEST)
        arrays.losses[row] = event * (sets.at_risk[step] - score)
        arrays.gradients[0, row], arrays.hessians[0, row] = expected - event, expected


def partial_likelihood(lifetimes: Array, scores: Array, weights: Array | None) -> float:
    """The mean loss, for rows outside a fit. Each step of Λ is D / R."""
    scores = np.maximum(scores - scores.max(), _LOWEST)
    weights = np.ones(len(scores)) if weights is None else weights
    _, events, _ = event_steps(lifetimes, weights)
    at_risk = events / np.diff(breslow(lifetimes, scores, weights).totals, prepend=0)
    return float((events @ np.log(at_risk) - (weights * lifetimes[:, 1]) @ scores) / weights.sum())
