"""The cumulative hazard of censored lifetimes."""

from typing import NamedTuple, Self

import numpy as np

from stagewise.runtime.arrays import Array
from stagewise.runtime.elementary import array_exp


class Hazard(NamedTuple):
    """A step function of time, which is 0 before the first event."""

    times: Array  # (steps), ascending
    totals: Array  # (steps): its value from each on

    def at(self, times: Array) -> Array:
        return np.r_[0.0, self.totals][np.searchsorted(self.times, times, side="right")]

    def thinned(self, most_steps: int) -> Self:
        kept = np.linspace(0, len(self.times) - 1, min(most_steps, len(self.times))).astype(int)
        return type(self)(self.times[kept], self.totals[kept])


def event_steps(lifetimes: Array, weights: Array | None) -> tuple[Array, Array, Array]:
    """The distinct times of events, the weight of the events at each, and how many each row saw.

    `lifetimes` is (rows, 2), as in `Lifetimes`. A row is at risk at every time that it saw.
    """
    times, events = lifetimes.T
    events = events if weights is None else events * weights
    distinct, step_of_event = np.unique(times[events > 0], return_inverse=True)
    sizes = np.bincount(step_of_event, events[events > 0])
    return distinct, sizes.astype(float), np.searchsorted(distinct, times, side="right")


def breslow(lifetimes: Array, scores: Array, weights: Array | None) -> Hazard:
    """That of a row with the score 0: the events at each time, over Σ exp(score) of those at risk.

    With scores of 0, it is the estimate of Nelson and Aalen.
    """
    times, events, n_seen = event_steps(lifetimes, weights)
    risks = array_exp(scores) if weights is None else weights * array_exp(scores)
    return Hazard(times, np.cumsum(events / sum_at_risk(n_seen, risks, len(times))))


def efron(lifetimes: Array, scores: Array, weights: Array | None) -> Hazard:
    """The same, but tied events leave one by one. For many ties, exp(-Λ) nears Kaplan-Meier's."""
    times, events, n_seen = event_steps(lifetimes, weights)
    risks = array_exp(scores) if weights is None else weights * array_exp(scores)
    failed = np.flatnonzero((lifetimes[:, 1] > 0) & (risks > 0))
    steps = np.sort(n_seen[failed]) - 1
    counts, failing = np.bincount(steps), np.bincount(n_seen[failed] - 1, risks[failed])
    gone = (np.arange(len(steps)) - np.searchsorted(steps, steps)) / counts[steps]
    left = sum_at_risk(n_seen, risks, len(times))[steps] - gone * failing[steps]
    return Hazard(times, np.cumsum(events / counts * np.bincount(steps, 1 / left)))


def sum_at_risk(n_seen: Array, risks: Array, n_steps: int) -> Array:
    """(steps): the sum of the risks of the rows that last until each."""
    return np.cumsum(np.bincount(n_seen, risks, n_steps + 1)[:0:-1])[::-1]
