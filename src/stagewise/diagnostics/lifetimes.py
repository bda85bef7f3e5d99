"""How long groups of rows really lasted."""

from typing import NamedTuple

import numpy as np

from stagewise.data.hazards import event_steps, sum_at_risk
from stagewise.runtime.arrays import Array


class KaplanMeier(NamedTuple):
    """A step function, from time 0 to the last time observed."""

    times: Array  # (steps), ascending
    survival: Array  # (steps): the share of rows that last beyond each
    standard_errors: Array  # (steps), by Greenwood's formula


def kaplan_meier(lifetimes: Array, weights: Array) -> KaplanMeier:
    """S(t) = Π (1 - d/n) over the times up to t, at which d of the n rows at risk had the event.

    `lifetimes` is (rows, 2), as in `Lifetimes`, and d and n are sums of the positive `weights`.
    The variance is S² Σ d / (m·(n - d)), where m = n² / Σw² is the effective number at risk.
    """
    times, events, n_seen = event_steps(lifetimes, weights)
    at_risk, squares = (sum_at_risk(n_seen, each, len(times)) for each in (weights, weights**2))
    lasting = np.maximum(at_risk - events, 0)
    survival = np.r_[1.0, np.cumprod(lasting / at_risk)]
    terms = events * squares / at_risk**2 / np.where(lasting > 0, lasting, np.inf)
    sums = np.r_[0.0, np.cumsum(terms)]
    errors = survival * np.sqrt(sums)
    return KaplanMeier(
        np.r_[0.0, times, lifetimes[:, 0].max()],
        np.r_[survival, survival[-1]],
        np.r_[errors, errors[-1]],
    )
