"""How a fit went, round by round."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from stagewise import diagnostics
from stagewise.estimators.curve_svg import loss_in_words
from stagewise.estimators.internal import fitted_model
from stagewise.plot.canvas import axes
from stagewise.runtime.arrays import Array

_FEW_ROUNDS = 20  # each of which gets a mark
_ROOM_ABOVE_ONE, _OFF_THE_CHART = 1.25, 1e6
_STYLES: dict[str, dict[str, Any]] = {
    "training error": {"color": "C0", "zorder": 3},
    "test error": {"color": "C1", "zorder": 3},
    "product bound": {"color": "#8fcf8f", "linewidth": 3.5},  # the next often lies on it
    "exponential bound": {"color": "0.15", "linestyle": "--", "linewidth": 1.0},
    "least-edge bound": {"color": "0.45", "linestyle": ":"},
}


def learning_curves(model: Any, metric: str = "loss", *, ax: Axes | None = None) -> Axes:
    """The training and validation loss, or another figure, and the round that was kept.

    Parameters
    ----------
    model : fitted estimator
    metric : str, default="loss"
        Or the name of one of the model's `metrics`; or "score", the validation rows' `scoring`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from stagewise import GradientBoostingRegressor, plot
    >>> X, y = [[0], [1], [2], [3]], [1, 1, 5, 5]
    >>> model = GradientBoostingRegressor(n_estimators=100).fit(X, y)
    >>> plot.learning_curves(model).get_ylabel()
    'loss'
    """
    history, settings = fitted_model(model).fitted.result.history, fitted_model(model).settings
    curves = {key: values for key, values in history.items() if not np.isnan(values).all()}
    curves["train_loss"] = history["train_loss"]  # even of a model without rounds
    names = list(dict.fromkeys(key.partition("_")[2] for key in curves if key != "round"))
    if metric not in names:
        raise ValueError(
            f"metric must be a figure in history_, which has {', '.join(names)}; got {metric!r}. "
            "A fit records others with metrics=."
        )
    ax, marker = axes(ax), "o" if len(history["round"]) == 1 else ""
    for rows, label, color in (("train", "training", "C0"), ("validation", "validation", "C1")):
        if (values := curves.get(f"{rows}_{metric}")) is not None:
            ax.plot(history["round"], values, label=label, color=color, marker=marker)
    if "validation_loss" in curves:
        ax.axvline(model.n_estimators_, color="gray", linestyle=":", label="round kept")
    ax.set(xlabel="round", ylabel=loss_in_words(settings) if metric == "loss" else metric)
    _tick_whole_rounds(ax)
    ax.legend(frameon=False)
    return ax


def error_bounds(
    model: Any,
    X_test: Any = None,
    y_test: Any = None,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """AdaBoost's training error under each bound that holds, and the test error beside them.

    The plot says where a bound is above 1, or that none holds. No bound covers the test error.

    Parameters
    ----------
    model : fitted classifier
        As for `diagnostics.error_bounds`.
    X_test : table of shape (rows, columns), optional
        Rows whose error is drawn too.
    y_test : array-like of shape (rows,), optional
        Their labels.
    sample_weight : array-like of shape (rows,), optional
        Their weights.
    offset : float or array-like, optional
        Their offsets, as in `fit`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from stagewise import AdaBoostClassifier, plot
    >>> X, y = [[0], [1], [2], [3], [4]], [0, 0, 1, 1, 0]
    >>> model = AdaBoostClassifier(n_estimators=3).fit(X, y)
    >>> [line.get_label() for line in plot.error_bounds(model, [[1], [3]], [0, 1]).lines[:3]]
    ['training error', 'test error', 'product bound']
    """
    bounds = diagnostics.error_bounds(model)
    curves = {
        "training error": bounds.training_error,
        "test error": _test_errors(model, X_test, y_test, sample_weight, offset),
        "product bound": bounds.product_bound,
        "exponential bound": bounds.exponential_bound,
        "least-edge bound": bounds.min_edge_bound,
    }
    ax, rounds = axes(ax), np.arange(1, len(bounds.errors) + 1)
    marker = "o" if len(rounds) <= _FEW_ROUNDS else ""
    for label, values in curves.items():
        if values is not None:
            shown = np.minimum(values, _OFF_THE_CHART)
            ax.plot(rounds, shown, marker=marker, label=label, **_STYLES[label])
    ax.set(xlabel="round", ylabel="error", ylim=(0, 1.02))
    _tick_whole_rounds(ax)
    if bounds.product_bound is None:
        ax.set_title("No bound holds for SAMME.R", loc="left", fontsize="medium")
    elif bounds.vacuous.any():
        ax.axhspan(1, _ROOM_ABOVE_ONE, color="0.92", linewidth=0, zorder=0)
        ax.set(ylim=(0, _ROOM_ABOVE_ONE), yticks=np.linspace(0, 1, 6))
        ax.set_title(_above_one(bounds.product_bound, bounds.vacuous), loc="left", size="medium")
    ax.legend(
        frameon=False, ncols=3, loc="upper center", bbox_to_anchor=(0.5, -0.14), columnspacing=1
    )
    return ax


def margins(
    model: Any,
    X: Any,
    y: Any,
    rounds: Sequence[int] | None = None,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The cumulative distribution of the margins, after a few rounds.

    Parameters
    ----------
    model : fitted classifier
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : array-like of shape (rows,)
        The true labels.
    rounds : sequence of int, optional
        Counted from 1. By default a few, up to the last.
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
    >>> from stagewise import AdaBoostClassifier, plot
    >>> X, y = [[0], [1], [2], [3], [4]], [0, 0, 1, 1, 0]
    >>> model = AdaBoostClassifier(n_estimators=3).fit(X, y)
    >>> plot.margins(model, X, y, rounds=[1, 3]).get_xlabel()
    'margin'
    """
    found = diagnostics.margin_distribution(
        model, X, y, rounds, sample_weight=sample_weight, offset=offset
    )
    ax, shares = axes(ax), np.linspace(0, 1, 501)
    for number, values, weights in zip(found.rounds, found.margins, found.weights, strict=True):
        quantiles = np.quantile(values, shares, weights=weights, method="inverted_cdf")
        ax.plot(quantiles, shares, label=f"round {number}")
    ax.axvline(0, color="gray", linewidth=0.8)
    ax.set(xlabel="margin", ylabel="share of rows at or below", xlim=(-1.02, 1.02))
    ax.legend(frameon=False)
    return ax


def _tick_whole_rounds(ax: Axes) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def _test_errors(model: Any, X: Any, y: Any, sample_weight: Any, offset: Any) -> Array | None:
    if all(each is None for each in (X, y, sample_weight, offset)):
        return None
    if X is None or y is None:
        raise ValueError("The test error needs both X_test and y_test.")
    return 1 - np.fromiter(model.staged_score(X, y, sample_weight, offset=offset), float)


def _above_one(bound: Array, vacuous: Array) -> str:
    rounds = np.flatnonzero(vacuous) + 1
    if len(rounds) == 1:
        when = f"in round {rounds[0]:,}"
    elif rounds[-1] - rounds[0] < len(rounds):
        when = f"in rounds {rounds[0]:,} to {rounds[-1]:,}"
    else:
        when = f"in {len(rounds):,} of {len(bound):,} rounds"
    peak = f"reaches {bound.max():.3g}" if np.isfinite(bound.max()) else "overflows"
    return f"The bound is above 1 {when},\nso it says nothing there. It {peak}."
