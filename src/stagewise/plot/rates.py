"""How well a model of counts or amounts sorts its risks, and prices them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from stagewise.diagnostics.deciles import decile_table, risks_and_exposures
from stagewise.diagnostics.metrics import scored
from stagewise.estimators.internal import fitted_model
from stagewise.objectives.tallies import Tally
from stagewise.plot.canvas import CHANCE, axes, in_percent, legend, thinned


def actual_against_expected(
    model: Any,
    X: Any,
    y: Any,
    n_groups: int = 10,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The actual and the expected rate of each group of `diagnostics.decile_table`.

    Parameters
    ----------
    model : fitted regressor
        Of one target, and not of quantiles.
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : array-like of shape (rows,)
        The true targets.
    n_groups : int, default=10
        The most groups.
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
    >>> X, y = [[0], [1], [2], [3]], [1, 1, 5, 5]
    >>> model = GradientBoostingRegressor(loss="poisson", n_estimators=100).fit(X, y)
    >>> [float(bar.get_height()) for bar in plot.actual_against_expected(model, X, y).patches]
    [1.0, 5.0]
    """
    table = decile_table(model, X, y, n_groups, sample_weight=sample_weight, offset=offset)
    groups, actual, expected = table.select("group", "actual_rate", "expected_rate").to_numpy().T
    ax = axes(ax)
    ax.bar(groups, actual, color="#c6dbef", label="actual")
    ax.plot(groups, expected, "o-", label="expected")
    ax.axhline(np.average(actual, weights=table["exposure"].to_numpy()), **CHANCE, label="all rows")
    ax.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    ax.set_xlim(0.4, len(groups) + 0.6)
    has_rates = fitted_model(model).objective.log_link
    ax.set_xlabel(
        f"groups of equal {'exposure' if has_rates else 'weight'}, lowest prediction first"
    )
    ax.set_ylabel("mean per unit of exposure" if has_rates else "mean")
    legend(ax)
    return ax


def lorenz_curve(
    model: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The share of the actual total, against that of the exposure, from the lowest rate up.

    The Gini coefficient is twice the area between the curve and the diagonal.

    Parameters
    ----------
    model : fitted regressor
        With the Poisson, Tweedie or gamma loss.
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : array-like of shape (rows,)
        The true targets.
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
    >>> X, y = [[0], [1], [2], [3]], [1, 1, 5, 5]
    >>> model = GradientBoostingRegressor(loss="poisson", n_estimators=100).fit(X, y)
    >>> plot.lorenz_curve(model, X, y).lines[0].get_label()
    'model: Gini 0.333'
    """
    if not fitted_model(model).objective.log_link:
        raise ValueError("This plot needs a regressor with the Poisson, Tweedie or gamma loss.")
    rows = scored(model, X, y, sample_weight, offset)
    if not rows.y @ rows.counts:
        raise ValueError("This plot needs y to hold a positive value.")
    risks, exposures = risks_and_exposures(model, rows)
    tally = Tally.of(rows.y, risks, rows.weights, exposures)
    x, found = thinned(np.r_[0, tally.flagged], np.r_[0, tally.recall])
    ax = axes(ax)
    ax.plot(1 - x, 1 - found, label=f"model: Gini {tally.gini():.3f}")
    ax.plot([0, 1], [0, 1], **CHANCE, label="one rate for all")
    ax.set(xlabel="share of the exposure, lowest rate first", ylabel="share of the actual total")
    in_percent(ax.xaxis, ax.yaxis)
    legend(ax)
    return ax
