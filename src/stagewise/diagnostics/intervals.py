"""How often a regressor's intervals hold the truth, and how wide they are."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stagewise.estimators.internal import fitted_model
from stagewise.objectives.normal import Normal
from stagewise.runtime.arrays import Array

CONFORMAL, NORMAL = "predict_interval", "predict_distribution"


class Coverage(NamedTuple):
    """Each is (targets), over the rows that have the target. Without any, it is NaN."""

    below: Array  # the share of them under their interval
    inside: Array
    above: Array
    width: Array  # the mean


def interval_methods(model: Any) -> list[str]:
    """The estimator's methods that give intervals, the best first."""
    trained = fitted_model(model)
    has = {
        CONFORMAL: trained.fitted.result.intervals is not None,
        NORMAL: isinstance(trained.objective, Normal),
    }
    return [method for method in has if has[method]]


def attainable(model: Any, method: str, coverages: Sequence[float]) -> list[float]:
    """Those that the model can give."""
    intervals = fitted_model(model).fitted.result.intervals
    if method == NORMAL or intervals is None:
        return list(coverages)
    return [each for each in coverages if each <= intervals.most_coverage]


def interval_bounds(model: Any, X: Any, method: str, coverage: float, offset: Any) -> Array:
    """(2, rows, targets): the lower and the upper."""
    if method == NORMAL:
        return np.array(model.predict_distribution(X, offset=offset).interval(coverage))[:, :, None]
    bounds = model.predict_interval(X, coverage, offset=offset)
    return bounds.reshape(len(bounds), -1, 2).transpose(2, 0, 1)


def measure_coverage(y: Array, bounds: Array, weights: Array | None) -> Coverage:
    """`y` is (rows) or (rows, targets), and `bounds` are from `interval_bounds`."""
    y, (low, high) = y.reshape(len(y), -1), bounds
    counted = np.where(np.isnan(y), 0.0, 1.0 if weights is None else weights[:, None])
    totals = counted.sum(axis=0)

    def mean(values: Array) -> Array:
        return (counted * values).sum(axis=0) / np.where(totals > 0, totals, np.nan)

    return Coverage(mean(y < low), mean((low <= y) & (y <= high)), mean(y > high), mean(high - low))
