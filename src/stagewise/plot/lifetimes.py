"""A survival model's curves against what happened."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from stagewise.diagnostics.deciles import check_n_groups, equal_groups
from stagewise.diagnostics.lifetimes import kaplan_meier
from stagewise.diagnostics.metrics import scored
from stagewise.estimators.internal import fitted_model
from stagewise.objectives.metrics import weighted_quantile
from stagewise.plot.canvas import axes, evenly, require_task
from stagewise.runtime.arrays import Array

_MOST_STEPS, _TIMES, _ROWS_AVERAGED = 500, 100, 2000
_BAND = 1.96  # standard errors on either side, for 95%


def survival_curves(
    model: Any,
    X: Any,
    y: Any,
    n_groups: int = 3,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The Kaplan-Meier curve of each group of risks, beside the mean of its predicted curves.

    The band around a Kaplan-Meier curve is its 95% confidence interval at each time.

    Parameters
    ----------
    model : fitted survival model
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : frame or structured array
        The true times and events, as in `fit`.
    n_groups : int, default=3
        The most groups, of about equal weight. Rows of equal risk stay together.
    sample_weight : array-like of shape (rows,), optional
        Each row's weight. The bands do not depend on their unit.
    offset : float or array-like, optional
        As in `fit`. A model that was fitted with one needs one; 0 leaves it out.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from stagewise import GradientBoostingSurvival, plot
    >>> X, y = [[0], [0], [1], [1]], {"time": [2, 3, 8, 9], "event": [1, 1, 1, 0]}
    >>> model = GradientBoostingSurvival(n_estimators=20).fit(X, y)
    >>> plot.survival_curves(model, X, y).get_xlabel()
    'time'
    """
    require_task(model, "survival")
    check_n_groups(n_groups)
    given = scored(model, X, y, sample_weight, offset)
    lifetimes, risks, weights = (
        each[given.counts > 0] for each in (given.y, given.scores[:, 0], given.counts)
    )
    group_of_row = equal_groups(risks, weights, n_groups)
    groups = [np.flatnonzero(group_of_row == group) for group in np.unique(group_of_row)]
    curves = fitted_model(model).fitted.result.curves
    colours = colormaps["plasma"](np.linspace(0.05, 0.75, len(groups)))

    ax, handles = axes(ax), []
    for rows, name, colour in zip(groups, _group_names(len(groups)), colours, strict=True):
        seen = kaplan_meier(lifetimes[rows], weights[rows])
        times, survival, errors = (evenly(each, _MOST_STEPS) for each in seen)
        low, high = survival - _BAND * errors, survival + _BAND * errors
        label = f"{name} ({len(rows):,} rows)"
        handles += ax.step(times, survival, where="post", color=colour, label=label)
        ax.fill_between(times, low, high.clip(max=1), step="post", color=colour, alpha=0.12, lw=0)
        if curves is not None:  # a checkpoint has none
            grid = np.linspace(0, times[-1], _TIMES)
            mean = _mean_curve(curves, risks[rows], weights[rows], grid)
            ax.plot(grid, mean, "--", color=colour)
    handles.append(Line2D([], [], color="gray", label="Kaplan-Meier"))
    if curves is not None:
        handles.append(Line2D([], [], color="gray", linestyle="--", label="model"))
    ax.set(xlabel="time", ylabel="share without the event", xlim=(0, None), ylim=(0, 1.02))
    ax.legend(handles=handles, frameon=False, fontsize="small")
    return ax


def _mean_curve(curves: Any, risks: Array, weights: Array, times: Array) -> Array:
    """(times). Of many rows, quantiles of the risks stand in for them."""
    if len(risks) <= _ROWS_AVERAGED:
        return np.average(curves.survival(risks, times), axis=0, weights=weights)
    shares = (np.arange(_ROWS_AVERAGED) + 0.5) / _ROWS_AVERAGED
    return curves.survival(weighted_quantile(risks, shares, weights), times).mean(axis=0)


def _group_names(count: int) -> list[str]:
    if count == 1:
        return ["all risks"]
    between = ["middle risk"] if count == 3 else [f"group {at}" for at in range(2, count)]
    return ["lowest risk", *between, "highest risk"]
