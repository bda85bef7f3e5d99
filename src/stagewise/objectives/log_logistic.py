"""Fit the few numbers that turn scores into log-logistic lifetimes."""

import numpy as np
from scipy.special import expit

from stagewise.model.survival_curves import LogLogisticCurves
from stagewise.runtime.arrays import Array

_STEEPEST = 1e3  # in standardised units. Where the scores foretell every time, there is no optimum


def fit_log_logistic(lifetimes: Array, scores: Array, weights: Array | None) -> LogLogisticCurves:
    """The likeliest, for positive times. The loss is convex in z = a·ln t + b·score + c."""
    from scipy.optimize import minimize  # which is slow to import

    events, columns = lifetimes[:, 1], np.c_[np.log(lifetimes[:, 0]), scores]
    shares = np.ones(len(events)) if weights is None else weights
    shares, centres = shares / shares.sum(), columns.mean(axis=0)
    spreads = np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), 1)
    design, event_share = (
        np.c_[(columns - centres) / spreads, np.ones(len(events))],
        shares @ events,
    )

    def loss_and_gradient(terms: Array) -> tuple[float, Array]:
        z = design @ terms
        gradient = (shares * ((1 + events) * expit(z) - events)) @ design
        gradient[0] -= event_share / terms[0]
        return shares @ _losses(z, events) - event_share * np.log(terms[0]), gradient

    bounds = [(1 / _STEEPEST, _STEEPEST), (0, _STEEPEST), (None, None)]
    terms = minimize(loss_and_gradient, [1.0, 0.0, 0.0], jac=True, bounds=bounds, tol=1e-12).x
    a, b = terms[:2] / spreads
    return LogLogisticCurves(float((terms[2] - (a, b) @ centres) / a), float(b / a), float(1 / a))


def mean_loss(
    curves: LogLogisticCurves, lifetimes: Array, scores: Array, weights: Array | None
) -> float:
    """Minus the mean log-likelihood of the logarithms of the times."""
    times, events = lifetimes.T
    losses = _losses(curves.log_odds(scores, times), events) + events * np.log(curves.scale)
    return float(np.average(losses, weights=weights))


def _losses(z: Array, events: Array) -> Array:
    return (1 + events) * np.logaddexp(0, z) - events * z
