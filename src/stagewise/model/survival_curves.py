"""From a risk score to the chance of lasting beyond a time."""

from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import expit

from stagewise.data.hazards import Hazard
from stagewise.runtime.arrays import Array


class CoxCurves(NamedTuple):
    """S(t) = exp(-Λ(t)·exp(score - centre)). `times` and `totals` are Λ, as in `Hazard`."""

    centre: float
    times: Array
    totals: Array

    def survival(self, scores: Array, times: Array) -> Array:
        """(rows, times)."""
        risks = np.exp(np.minimum(scores - self.centre, 300))
        return np.exp(-np.outer(risks, Hazard(self.times, self.totals).at(times)))


class LogLogisticCurves(NamedTuple):
    """The odds of an event by time t are exp((ln t + shift + slope·score) / scale)."""

    shift: float
    slope: float
    scale: float

    def log_odds(self, scores: Array, times: Array) -> Array:
        with np.errstate(divide="ignore"):
            return (np.log(times) + self.shift + self.slope * scores) / self.scale

    def survival(self, scores: Array, times: Array) -> Array:
        """(rows, times)."""
        return expit(-self.log_odds(scores[:, None], times))


Curves: TypeAlias = CoxCurves | LogLogisticCurves
