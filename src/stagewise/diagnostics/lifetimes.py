"""How long groups of rows really lasted."""

from typing import NamedTuple

import numpy as np

from stagewise.data.hazards import event_steps
from stagewise.runtime.arrays import Array


class KaplanMeier(NamedTuple):
    """A step function, from time 0 to the last time observed."""

    times: Array  # (steps), ascending
    survival: Array  # (steps): the share of rows that last beyond each
    standard_errors: Array  # (steps), by Greenwood's formula


def kaplan_meier(lifetimes: Array) -> KaplanMeier:
    """S(t) = Π (1 - d/n) over the times up to t, at which d of the n rows at risk had the event.

    `lifetimes` is (rows, 2), as in `Lifetimes`. The variance is S² Σ d / (n·(n - d)).
    """
    times, events, n_seen = event_steps(lifetimes, None)
    leaving = np.bincount(n_seen, minlength=len(times) + 1)[1:]
    at_risk = np.cumsum(leaving[::-1])[::-1]
    survival = np.r_[1.0, np.cumprod(1 - events / at_risk)]
    sums = np.r_[0.0, np.cumsum(events / at_risk / np.maximum(at_risk - events, 1))]
    errors = survival * np.sqrt(sums)
    return KaplanMeier(
        np.r_[0.0, times, lifetimes[:, 0].max()],
        np.r_[survival, survival[-1]],
        np.r_[errors, errors[-1]],
    )


def risk_groups(risks: Array, n_groups: int) -> list[Array]:
    """The rows of each, from the lowest risk up. Equal risks stay together, so some may merge."""
    cuts = np.quantile(risks, np.arange(1, n_groups) / n_groups, method="inverted_cdf")
    group_of_row = np.searchsorted(cuts, risks)
    return [np.flatnonzero(group_of_row == group) for group in np.unique(group_of_row)]
