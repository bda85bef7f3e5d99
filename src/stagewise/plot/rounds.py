"""How a fit went, round by round."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from stagewise import diagnostics
from stagewise.boosting.settings import Settings
from stagewise.estimators.internal import fitted_model
from stagewise.plot.canvas import axes


def learning_curves(model: Any, *, ax: Axes | None = None) -> Axes:
    """The training and validation loss, and the round that was kept.

    Parameters
    ----------
    model : fitted estimator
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
    ax = axes(ax)
    ax.plot(history["round"], history["train_loss"], label="training")
    if not np.isnan(history["validation_loss"]).all():
        ax.plot(history["round"], history["validation_loss"], label="validation")
        ax.axvline(model.n_estimators_, color="gray", linestyle=":", label="round kept")
    ax.set(xlabel="round", ylabel=_loss_in_words(settings))
    ax.legend(frameon=False)
    return ax


def error_bounds(model: Any, *, ax: Axes | None = None) -> Axes:
    """AdaBoost's training error under each bound that holds.

    Parameters
    ----------
    model : fitted classifier
        As for `diagnostics.error_bounds`.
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
    >>> plot.error_bounds(model).get_xlabel()
    'round'
    """
    bounds = diagnostics.error_bounds(model)
    ax = axes(ax)
    curves = {
        "training error": bounds.training_error,
        "product bound": bounds.product_bound,
        "exponential bound": bounds.exponential_bound,
        "least-edge bound": bounds.min_edge_bound,
    }
    for label, values in curves.items():
        if values is not None:
            ax.plot(np.arange(1, len(values) + 1), np.minimum(values, 1), label=label)
    ax.set(xlabel="round", ylabel="share of the training weight", ylim=(0, 1.02))
    ax.legend(frameon=False)
    return ax


def margins(
    model: Any,
    X: Any,
    y: Any,
    rounds: Sequence[int] | None = None,
    *,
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
    distribution = diagnostics.margin_distribution(model, X, y, rounds, offset=offset)
    ax, shares = axes(ax), np.linspace(0, 1, 501)
    for number, values in zip(distribution.rounds, distribution.margins, strict=True):
        ax.plot(np.quantile(values, shares, method="inverted_cdf"), shares, label=f"round {number}")
    ax.axvline(0, color="gray", linewidth=0.8)
    ax.set(xlabel="margin", ylabel="share of rows at or below", xlim=(-1.02, 1.02))
    ax.legend(frameon=False)
    return ax


def _loss_in_words(settings: Settings) -> str:
    if settings.objective.task == "ranking":
        return f"1 − NDCG@{settings.ndcg_at}"
    return "loss, summed over the targets" if settings.target_names else "loss"
