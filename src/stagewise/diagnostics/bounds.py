"""AdaBoost's bounds on the training error."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from stagewise.boosting.results import ADABOOST_RECORDS, Result
from stagewise.estimators.base import BaseBoosting
from stagewise.estimators.internal import fitted_model
from stagewise.runtime.arrays import Array

_ROUNDING = 1e-12  # a bound this close to 1 is 1


@dataclass(frozen=True)
class ErrorBounds:
    """A value for each round. A bound that does not hold for the model is None.

    Where all hold, training_error ≤ product_bound ≤ exponential_bound ≤ min_edge_bound.

    Attributes
    ----------
    training_error : ndarray of shape (rounds,)
        The weighted error of the model so far.
    errors : ndarray of shape (rounds,)
        e: the weighted error of the round's tree.
    edges : ndarray of shape (rounds,)
        γ = 1 - 1/K - e, for K classes.
    normalizers : ndarray of shape (rounds,)
        Z: the factor by which the round changed the mean exponential loss.
    product_bound : ndarray of shape (rounds,) or None
        ΠZ for two classes; see `error_bounds` for more.
    exponential_bound : ndarray of shape (rounds,) or None
        exp(-2ν Σ γ²), at the learning rate ν.
    min_edge_bound : ndarray of shape (rounds,) or None
        exp(-2ν M min γ²), after M rounds.
    vacuous : ndarray of bool, of shape (rounds,)
        Whether the bounds say nothing: the least of them is above 1, or none holds.

    Examples
    --------
    >>> from stagewise import AdaBoostClassifier, diagnostics
    >>> X, y = [[0], [1], [2], [3], [4]], [0, 0, 1, 1, 0]
    >>> model = AdaBoostClassifier(n_estimators=3).fit(X, y)
    >>> diagnostics.error_bounds(model).edges.round(2)
    array([0.3 , 0.25, 0.33])
    """

    training_error: Array
    errors: Array
    edges: Array
    normalizers: Array
    product_bound: Array | None
    exponential_bound: Array | None
    min_edge_bound: Array | None
    vacuous: Array


def error_bounds(model: Any) -> ErrorBounds:
    """The chain of bounds for a model fitted with exponential loss.

    For two classes the product bound is ΠZ. For more, ΠZ bounds nothing, and SAMME's product
    bound is Π ((1 - e)·exp(-α/2) + e·exp(α/2)), since a wrong row has at most half of the vote.

    Parameters
    ----------
    model : fitted classifier
        An `AdaBoostClassifier`, or a plain run with `loss="exponential"`.

    Returns
    -------
    ErrorBounds

    Examples
    --------
    >>> from stagewise import AdaBoostClassifier, diagnostics
    >>> X, y = [[0], [1], [2], [3], [4]], [0, 0, 1, 1, 0]
    >>> model = AdaBoostClassifier(n_estimators=3).fit(X, y)
    >>> bounds = diagnostics.error_bounds(model)
    >>> bounds.training_error.round(2), bounds.product_bound.round(2)
    (array([0.2, 0.2, 0. ]), array([0.8 , 0.69, 0.52]))
    """
    result = reweighing_run(model, "error_bounds")
    records = {name: result.records.get(name, np.empty(0)).copy() for name in ADABOOST_RECORDS}
    errors, alphas, rates = records["error"], records["alpha"], records["rate"]
    n_classes, discrete = result.settings.n_classes, result.settings.algorithm == "discrete"
    edges = 1 - 1 / n_classes - errors
    product = exponential = min_edge = None
    with np.errstate(over="ignore", divide="ignore"):
        if n_classes == 2:
            product = np.exp(records["log_loss"])
        elif discrete:
            factors = np.logaddexp(np.log1p(-errors) - alphas / 2, np.log(errors) + alphas / 2)
            product = np.exp(np.cumsum(factors))
        normalizers = np.exp(records["log_normalizer"])
    if n_classes == 2 and discrete and (rates <= 1).all():
        exponential = np.exp(-2 * np.cumsum(rates * edges**2))
        min_edge = np.exp(-2 * np.cumsum(rates) * np.minimum.accumulate(edges**2))
    vacuous = np.ones(len(errors), bool) if product is None else product > 1 + _ROUNDING
    return ErrorBounds(
        records["training_error"],
        errors,
        edges,
        normalizers,
        product,
        exponential,
        min_edge,
        vacuous,
    )


def reweighing_run(model: Any, purpose: str) -> Result:
    """The result of a model that was fitted by reweighing its rows, in one run."""
    check_is_fitted(model)
    result = fitted_model(model).fitted.result if isinstance(model, BaseBoosting) else None
    if result is None or not result.settings.objective.reweighs:
        raise ValueError(f"{purpose} needs Stagewise's AdaBoostClassifier, or loss='exponential'.")
    if result.model.n_rounds and "error" not in result.records:
        raise ValueError(f"{purpose} needs a single run: give n_estimators a number.")
    return result


def rounds_needed(n_samples: int, edge: float, learning_rate: float = 1.0) -> int:
    """The fewest rounds M > ln n / (2ν γ²), after which no training row can be wrong.

    It holds for discrete AdaBoost on two classes and equal weights, if no edge is below `edge`.

    Parameters
    ----------
    n_samples : int >= 1
        n: the number of training rows.
    edge : float in (0, 0.5]
        γ: the least by which a tree's weighted error is below a half.
    learning_rate : float in (0, 1], default=1.0
        ν: the share of each step that is taken.

    Returns
    -------
    int

    Examples
    --------
    >>> from stagewise import diagnostics
    >>> diagnostics.rounds_needed(1000, edge=0.1)
    346
    """
    if not 1 <= n_samples < math.inf:
        raise ValueError(f"n_samples must be at least 1; got {n_samples!r}.")
    if not 0 < edge <= 0.5:
        raise ValueError(f"edge must be in (0, 0.5]; got {edge!r}.")
    if not 0 < learning_rate <= 1:
        raise ValueError(f"The bound needs a learning_rate in (0, 1]; got {learning_rate!r}.")
    return math.floor(math.log(n_samples) / (2 * learning_rate * edge**2)) + 1
