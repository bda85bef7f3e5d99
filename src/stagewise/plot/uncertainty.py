"""A regressor's intervals against the truth."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from stagewise.diagnostics.intervals import (
    attainable,
    interval_bounds,
    interval_methods,
    measure_coverage,
)
from stagewise.diagnostics.metrics import scored
from stagewise.diagnostics.targets import known_values, target_position
from stagewise.estimators.internal import fitted_model
from stagewise.estimators.parameters.domains import PROPER_SHARE, check_values
from stagewise.objectives.regression import Regression
from stagewise.plot.canvas import CHANCE, axes, evenly, in_percent, require_task, title_of_target

_COVERAGES = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
_MOST_INTERVALS = 150


def coverage(
    model: Any,
    X: Any,
    y: Any,
    *,
    target: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The share of rows inside their intervals, against the share that was asked for.

    There is a curve for each of `predict_interval` and `predict_distribution` that the model has.

    Parameters
    ----------
    model : fitted regressor
        A default fit, or any with `loss="normal"`.
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : array-like of shape (rows,) or (rows, targets)
        The true targets.
    target : str or int, optional
        The name or position of one of several. By default, their mean and their range.
    sample_weight : array-like of shape (rows,), optional
        Each row's weight.
    offset : float or array-like, optional
        As in `fit`. A model that was fitted with one needs one; 0 leaves it out.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from stagewise import GradientBoostingRegressor, plot
    >>> X, y = [[0], [0], [1], [1]], [0, 2, 0, 10]
    >>> model = GradientBoostingRegressor(loss="normal", n_estimators=20).fit(X, y)
    >>> plot.coverage(model, X, y).get_xlabel()
    'nominal coverage'
    """
    methods, position = _methods(model), target_position(model, target)
    actual, _, weights, _ = scored(model, X, y, sample_weight, offset)
    shown = known_values(model, actual.reshape(len(actual), -1), position).any(axis=0)
    ax = axes(ax)
    for method in methods:
        nominal = attainable(model, method, _COVERAGES)
        bounds = (interval_bounds(model, X, method, each, offset) for each in nominal)
        inside = np.array(
            [measure_coverage(actual, each, weights).inside[shown] for each in bounds]
        )
        label = method if shown.sum() == 1 else f"mean of {shown.sum():,} targets"
        ax.plot(nominal, inside.mean(axis=1), "o-", markersize=4, label=label)
        if shown.sum() > 1:
            least, most = inside.min(axis=1), inside.max(axis=1)
            ax.fill_between(nominal, least, most, alpha=0.2, label="their range")
    ax.plot([0, 1], [0, 1], **CHANCE)
    in_percent(ax.xaxis, ax.yaxis)
    ax.set(xlabel="nominal coverage", ylabel="actual coverage")
    ax.set_title(title_of_target(model, position))
    ax.legend(frameon=False, loc="upper left")
    return ax


def intervals(
    model: Any,
    X: Any,
    y: Any,
    coverage: float = 0.9,
    *,
    target: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The intervals and true values of at most 150 rows, in the order of their predictions.

    They come from `predict_interval` or, in a plain run, from `predict_distribution`.

    Parameters
    ----------
    model : fitted regressor
        A default fit, or any with `loss="normal"`.
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : array-like of shape (rows,) or (rows, targets)
        The true targets.
    coverage : float in (0, 1), default=0.9
    target : str or int, optional
        The name or position of one of several. By default, the first.
    offset : float or array-like, optional
        As in `fit`. A model that was fitted with one needs one; 0 leaves it out.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from stagewise import GradientBoostingRegressor, plot
    >>> X, y = [[0], [0], [1], [1]], [0, 2, 0, 10]
    >>> model = GradientBoostingRegressor(loss="normal", n_estimators=20).fit(X, y)
    >>> plot.intervals(model, X, y).get_xlabel()
    'rows, in the order of their predictions'
    """
    method, objective = _methods(model)[0], fitted_model(model).objective
    assert isinstance(objective, Regression)
    check_values({"coverage": coverage}, {"coverage": (PROPER_SHARE,)})
    position = target_position(model, target) or 0
    values, scores, *_ = scored(model, X, y, offset=offset)
    values, centres = values.reshape(len(values), -1), objective.centres(scores)[:, position]
    known = np.flatnonzero(known_values(model, values, position)[:, position])
    rows = evenly(known[np.argsort(centres[known], kind="stable")], _MOST_INTERVALS)
    low, high = interval_bounds(model, X, method, coverage, offset)[:, rows, position]
    actual, places = values[rows, position], np.arange(len(rows))
    inside = (low <= actual) & (actual <= high)

    ax = axes(ax)
    ax.bar(places, high - low, 1, low, color="#c6dbef", label=f"{100 * coverage:g}% interval")
    ax.plot(places, centres[rows], label="prediction")
    ax.plot(places[inside], actual[inside], ".", color="#333333", markersize=4, label="inside")
    ax.plot(places[~inside], actual[~inside], "x", color="C3", markersize=4, label="outside")
    ax.use_sticky_edges = False  # a bar's lower end is no zero
    ax.margins(0.02, 0.15)  # room for the legend
    ax.set(xlabel="rows, in the order of their predictions", ylabel="target", xticks=[])
    ax.set_title(title_of_target(model, position))
    ax.legend(frameon=False, fontsize="small", ncols=4, columnspacing=1, loc="upper left")
    return ax


def _methods(model: Any) -> list[str]:
    require_task(model, "regression")
    if not (methods := interval_methods(model)):
        raise ValueError(
            "This model has no intervals. They need a default fit, with n_estimators='auto', or "
            "loss='normal'."
        )
    return methods
